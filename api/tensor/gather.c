#include "api/tensor/gather.h"

static bool hold(struct gather *gather, struct span span)
{
    if (!gather->waiting.count)
        gather->waiting = (struct span){span.dtype, .first = span.first};
    assert(span.dtype == gather->waiting.dtype &&
           span.first == gather->waiting.first + gather->waiting.count);
    gather->waiting.count += span.count;
    return buffer_append(gather->account, &gather->storage,
                         (struct bytes){span.data, dtype_bytes(span.dtype, span.count)});
}

bool gather_end(struct gather *gather, void *context)
{
    struct span block_row = gather->waiting;
    block_row.data = gather->storage.data;
    gather->waiting.count = gather->storage.size = 0;
    if (!block_row.count)
        return true;
    return gather->take(context, block_row);
}

bool gather_add(struct gather *gather, struct span span, void *context)
{
    if (!span.count)
        return true;
    if (gather->waiting.count) {
        size_t missing = block_row_length(gather->layout, gather->size, gather->waiting.first) -
                         gather->waiting.count;
        if (span.count < missing)
            return hold(gather, span);
        if (!hold(gather, span_part(span, 0, missing)))
            return false;
        if (!gather_end(gather, context))
            return false;
        span = span_part(span, missing, SIZE_MAX);
    }
    size_t whole =
        block_row_start(gather->layout, gather->size, span.first + span.count) - span.first;
    if (whole && !gather->take(context, span_part(span, 0, whole)))
        return false;
    if (whole == span.count)
        return true;
    return hold(gather, span_part(span, whole, SIZE_MAX));
}
