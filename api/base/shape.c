#include "api/base/shape.h"

bool shape_add(struct shape *shape, size_t dim)
{
    if (shape->rank == MAX_RANK)
        return false;
    shape->dims[shape->rank++] = dim;
    size_t room = MAX_VALUES;
    for (size_t d = 0; d < shape->rank; d++)
        if (shape->dims[d] && shape->dims[d] != UNKNOWN_DIM)
            room /= shape->dims[d];
    return room > 0;
}

size_t shape_count(const struct shape *shape, size_t first)
{
    size_t count = 1;
    for (size_t d = first; d < shape->rank; d++) {
        if (shape->dims[d] == UNKNOWN_DIM)
            return UNKNOWN_DIM;
        count *= shape->dims[d];
    }
    return count;
}

size_t shape_rows(const struct shape *shape)
{
    struct shape leading = *shape;
    if (leading.rank)
        leading.rank--;
    return shape_count(&leading, 0);
}

bool shape_fit(struct shape *shape, size_t count)
{
    size_t known = 1, *unknown = NULL;
    for (size_t d = 0; d < shape->rank; d++) {
        if (shape->dims[d] == UNKNOWN_DIM)
            unknown = &shape->dims[d];
        else
            known *= shape->dims[d];
    }
    if (!unknown)
        return known == count;
    if (!known || count % known)
        return false;
    *unknown = count / known;
    return true;
}

void write_dims(struct writer *writer, const struct shape *shape)
{
    for (size_t d = 0; d < shape->rank; d++) {
        write_text(writer, d ? "," : "");
        write_integer(writer, shape->dims[d] == UNKNOWN_DIM ? -1 : (int64_t)shape->dims[d]);
    }
}

struct shape_text shape_text(const struct shape *shape)
{
    struct shape_text result;
    struct writer writer = WRITER_ON(result.text);
    write_text(&writer, "[");
    write_dims(&writer, shape);
    write_text(&writer, "]");
    return result;
}
