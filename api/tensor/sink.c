#include "api/tensor/sink.h"

bool entry_check(const struct entry *entry, bool takes_minifloats, struct shape *shape,
                 struct error *error)
{
    struct quotation name = quoted(bytes_of(entry->name));
    if (entry->dtype == DTYPE_COUNT || (is_minifloat(entry->dtype) && !takes_minifloats))
        return fail(
            error, MALFORMED_BODY,
            "tensor %s has the unsupported dtype %s; use F16, BF16, F32, F64 or an integer type",
            name.text, quoted(bytes_of(entry->type_name)).text);
    if (!entry->dims)
        return fail(error, MALFORMED_BODY,
                    "the shape of tensor %s must be up to %d sizes, of up to 2^53 values in all",
                    name.text, MAX_RANK);
    *shape = shape_of(entry->dims, entry->rank);
    size_t bytes = dtype_bytes(entry->dtype, shape_count(shape, 0));
    if (bytes != entry->end - entry->begin)
        return fail(error, MALFORMED_BODY, "tensor %s has %zu bytes, but %s of shape %s takes %zu",
                    name.text, entry->end - entry->begin, entry->type_name, shape_text(shape).text,
                    bytes);
    return true;
}
