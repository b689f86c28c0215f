/* Works on squares of the first and last dimensions, where reads and writes both stay in cache. */
#include "engine/transpose.h"

#include <string.h>

#include "engine/layout.h"

enum { SIDE = 32, SQUARES_PER_TILE = 256 };

struct transposition {
    const char *in;
    char *out;
    size_t dims[MAX_RANK], rank; /* without dimensions of 1 */
    size_t first, middle, last;  /* the sizes of the outer dimensions, and of all between them */
    size_t bytes, squares;
};

/* The column-major place of row-major place `index` among the middle dimensions. */
static size_t reverse_middle(const struct transposition *t, size_t index)
{
    size_t reversed = 0;
    for (size_t d = t->rank - 2; d > 0; d--) {
        reversed = reversed * t->dims[d] + index % t->dims[d];
        index /= t->dims[d];
    }
    return reversed;
}

INLINE void copy_square(const struct transposition *t, size_t square, size_t bytes)
{
    size_t across = divide_up(t->last, SIDE), middle = square / across % t->middle;
    size_t top = square / across / t->middle * SIDE, left = square % across * SIDE;
    size_t bottom = min_size(top + SIDE, t->first), right = min_size(left + SIDE, t->last);
    size_t in_stride = t->middle * t->first * bytes, out_stride = t->middle * t->last * bytes;
    const char *in = t->in + reverse_middle(t, middle) * t->first * bytes;
    char *out = t->out + middle * t->last * bytes;
    for (size_t i = top; i < bottom; i++)
        for (size_t j = left; j < right; j++)
            memcpy(out + i * out_stride + j * bytes, in + j * in_stride + i * bytes, bytes);
}

static void copy_tile(void *context, size_t tile)
{
    const struct transposition *t = context;
    size_t end = min_size((tile + 1) * SQUARES_PER_TILE, t->squares);
    for (size_t square = tile * SQUARES_PER_TILE; square < end; square++) {
        if (t->bytes == sizeof(float)) /* a constant size saves a call for each value */
            copy_square(t, square, sizeof(float));
        else
            copy_square(t, square, t->bytes);
    }
}

void transpose(const struct engine *engine, const void *in, void *out, const size_t *dims,
               size_t rank, size_t element_bytes)
{
    assert(rank <= MAX_RANK && in != out);
    struct transposition t = {.in = in, .out = out, .bytes = element_bytes};
    size_t count = 1;
    for (size_t d = 0; d < rank; d++) {
        count *= dims[d];
        if (dims[d] != 1)
            t.dims[t.rank++] = dims[d];
    }
    if (!count)
        return;
    if (t.rank < 2) {
        memcpy(out, in, count * element_bytes);
        return;
    }
    t.first = t.dims[0];
    t.last = t.dims[t.rank - 1];
    t.middle = count / t.first / t.last;
    t.squares = divide_up(t.first, SIDE) * t.middle * divide_up(t.last, SIDE);
    engine_run(engine, divide_up(t.squares, SQUARES_PER_TILE), copy_tile, &t);
}
