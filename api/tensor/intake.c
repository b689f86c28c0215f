#include "api/tensor/intake.h"

#include "engine/transpose.h"

static enum dtype kept_dtype(const struct intake *intake)
{
    return intake->keeps_type ? holder_of(intake->source.dtype) : DTYPE_FLOAT32;
}

struct span intake_kept(const struct intake *intake)
{
    enum dtype dtype = kept_dtype(intake);
    return (struct span){dtype, buffer_bytes(&intake->kept).data, 0,
                         dtype_count(dtype, intake->kept.size)};
}

void intake_drop_kept(struct intake *intake)
{
    buffer_free(intake->params->account, &intake->kept);
}

enum dtype intake_stated_type(const struct intake *intake)
{
    return intake->source.typing == TYPED_BY_CLIENT ? intake->source.dtype : DTYPE_COUNT;
}

size_t intake_foresee(const struct intake *intake, size_t body_bytes)
{
    if (intake->tensor.count) /* it is too late to spare anyone */
        return 0;
    if (intake->source.typing == UNTYPED)
        return intake->source.shape_follows
                   ? 0
                   : dtype_count(intake->demand.untyped, min_size(body_bytes, MAX_VALUES));
    size_t count = shape_count(&intake->source_shape, 0);
    return count != UNKNOWN_DIM && dtype_bytes(intake->source.dtype, count) <= body_bytes ? count
                                                                                          : 0;
}

/* `count` is UNKNOWN_DIM while it is not known. */
static bool find_shape(struct intake *intake, size_t count)
{
    struct shape *shape = &intake->tensor.shape;
    if (!param_get(intake->params, P_SHAPE))
        *shape = intake->source_shape;
    else if (!param_shape(intake->params, shape))
        return false;
    /* Half of the last byte of packed codes may be padding. */
    if (count != UNKNOWN_DIM && !shape_fit(shape, count) &&
        !(is_packed(intake->source.dtype) && count % 2 == 0 && count &&
          shape_fit(shape, count - 1)))
        return fail_on(intake->params->account->error, SHAPE_MISMATCH, "shape",
                       "shape %s does not fit the body's %zu values; its entries must multiply to "
                       "that count",
                       shape_text(shape).text, count);
    intake->expected = shape_count(shape, 0);
    return true;
}

/* The receiver can start when the dimensions from this one on are known. */
static size_t first_dim_needed(const struct intake *intake)
{
    if (intake->demand.derives_blocks)
        return intake->tensor.axis ? intake->tensor.axis : 1;
    return intake->demand.block_size ? 0 : intake->tensor.axis;
}

/* The grids that the receiver makes at its start. */
static size_t grids_at_start(const struct intake *intake)
{
    const struct demand *demand = &intake->demand;
    if (!demand->block_size)
        return intake->tensor.layout.slices;
    return demand->derives_blocks
               ? 0
               : blocks_within(intake->tensor.layout, demand->block_size, intake->expected);
}

/* Bytes of U8 are packed codes if T says so. Each then holds two of the last dimension. */
static bool holds_packed_codes(const struct intake *intake)
{
    return intake->source.typing == TYPED_BY_CLIENT && intake->source.dtype == DTYPE_UINT8 &&
           is_packed(intake->demand.untyped);
}

static void retype_as_packed(struct intake *intake)
{
    struct shape *shape = &intake->source_shape;
    if (!shape->rank)
        *shape = (struct shape){1, {1}};
    shape->dims[shape->rank - 1] *= 2;
    intake->source.dtype = intake->demand.untyped;
}

/* Leaves the phase as it is while a dimension that the receiver needs is unknown. */
static bool find_layout(struct intake *intake)
{
    struct error *error = intake->params->account->error;
    struct tensor *tensor = &intake->tensor;
    int rank = (int)tensor->shape.rank, axis = intake->demand.axis;
    tensor->layout = WHOLE_TENSOR;
    if (intake->demand.has_axis) {
        if (!rank)
            return fail_on(error, INVALID_PARAMETER, "axis",
                           "the input is a scalar, which has no axis to work along; send a list");
        if (axis < -rank || axis >= rank)
            return fail_on(error, INVALID_PARAMETER, "axis",
                           "axis is %d, but the input has shape %s, so it must be from %d to %d",
                           axis, shape_text(&tensor->shape).text, -rank, rank - 1);
        tensor->axis = (size_t)(axis < 0 ? axis + rank : axis);
        if (shape_count(&tensor->shape, first_dim_needed(intake)) == UNKNOWN_DIM)
            return true;
        tensor->layout = (struct layout){tensor->shape.dims[tensor->axis],
                                         shape_count(&tensor->shape, tensor->axis + 1)};
    }
    if (intake->phase == NEEDS_LAYOUT)
        intake->phase = HAS_LAYOUT;
    return true;
}

static bool begin_tensor(struct sink *sink, const struct source *source)
{
    struct intake *intake = (struct intake *)sink;
    intake->source = *source;
    intake->source.shape = NULL; /* it is only lent */
    intake->source_shape = source->shape ? *source->shape : (struct shape){1, {UNKNOWN_DIM}};
    if (source->params_may_follow)
        return true;
    if (!intake->receiver->settle(intake->receiver))
        return false;
    if (source->typing == UNTYPED)
        intake->source.dtype = intake->demand.untyped;
    if (holds_packed_codes(intake) && source->column_major) /* its bytes must be in order first */
        return true;
    if (holds_packed_codes(intake))
        retype_as_packed(intake);
    /* Only an axis needs the shape: without one, every value has the same grid. */
    if (source->shape_follows && intake->demand.has_axis && !param_get(intake->params, P_SHAPE))
        return true;
    return find_shape(intake, shape_count(&intake->source_shape, 0)) && find_layout(intake);
}

static bool start(struct intake *intake)
{
    struct receiver *receiver = intake->receiver;
    intake->phase = STARTED;
    if (!receiver->start(receiver) || !receiver->span(receiver, intake_kept(intake)))
        return false;
    if (!intake->demand.keeps)
        intake_drop_kept(intake);
    return true;
}

/* Appends a span to what is kept, and points it there. */
static bool keep(struct intake *intake, struct span *span)
{
    enum dtype dtype = kept_dtype(intake);
    void *copy =
        buffer_extend(intake->params->account, &intake->kept, dtype_bytes(dtype, span->count));
    if (!copy)
        return false;
    if (dtype == span->dtype)
        memcpy(copy, span->data, dtype_bytes(dtype, span->count));
    else
        intake->engine->kernels->widen[span->dtype](span->data, copy, span->count);
    *span = (struct span){dtype, copy, span->first, span->count};
    return true;
}

static bool deliver(struct intake *intake, const char *values, size_t count)
{
    struct tensor *tensor = &intake->tensor;
    struct span span = {holder_of(intake->source.dtype), values, tensor->count, count};
    tensor->count += count;
    if (span.first >= intake->expected)
        return true; /* the rest is only counted: it is padding, or a mistake to name at the end */
    span.count = min_size(count, intake->expected - span.first);
    /* The start waits for a value per grid, so that a shape that is only announced costs nothing.
     */
    if (intake->phase == HAS_LAYOUT && !intake->source.column_major &&
        tensor->count >= grids_at_start(intake) && !start(intake))
        return false;
    if ((intake->phase != STARTED || intake->demand.keeps) && !keep(intake, &span))
        return false;
    return intake->phase != STARTED || intake->receiver->span(intake->receiver, span);
}

static bool deliver_packed(struct intake *intake, struct bytes bytes)
{
    uint8_t codes[STRIP * DTYPE_MAX_BYTES];
    while (bytes.size) {
        struct bytes pairs = bytes_take(&bytes, sizeof codes / 2);
        intake->engine->kernels->unpack((const uint8_t *)pairs.data, codes, 2 * pairs.size,
                                        intake->source.dtype == DTYPE_INT4);
        if (!deliver(intake, (const char *)codes, 2 * pairs.size))
            return false;
    }
    return true;
}

static bool deliver_bytes(struct intake *intake, struct bytes bytes)
{
    if (is_packed(intake->source.dtype))
        return deliver_packed(intake, bytes);
    size_t width = dtype_bytes(intake->source.dtype, 1);
    if (!intake->source.big_endian)
        return deliver(intake, bytes.data, bytes.size / width);
    char swapped[STRIP * DTYPE_MAX_BYTES];
    while (bytes.size) {
        struct bytes strip = bytes_take(&bytes, sizeof swapped);
        intake->engine->kernels->swap_bytes(strip.data, swapped, strip.size / width, width);
        if (!deliver(intake, swapped, strip.size / width))
            return false;
    }
    return true;
}

static void carry(struct intake *intake, struct bytes bytes)
{
    assert(intake->carried + bytes.size <= sizeof intake->carry);
    memcpy(intake->carry + intake->carried, bytes.data, bytes.size);
    intake->carried += bytes.size;
}

static bool write_tensor(struct sink *sink, struct bytes bytes)
{
    struct intake *intake = (struct intake *)sink;
    size_t multiple = dtype_bytes(intake->source.dtype, SPAN_MULTIPLE);
    if (intake->carried) {
        carry(intake, bytes_take(&bytes, multiple - intake->carried));
        if (intake->carried < multiple)
            return true;
        intake->carried = 0;
        if (!deliver_bytes(intake, (struct bytes){intake->carry, multiple}))
            return false;
    }
    struct bytes whole = bytes_take(&bytes, bytes.size - bytes.size % multiple);
    carry(intake, bytes);
    return !whole.size || deliver_bytes(intake, whole);
}

static bool end_tensor(struct sink *sink, const struct ending *ending)
{
    struct intake *intake = (struct intake *)sink;
    assert(!ending == !intake->source.shape_follows);
    if (ending) {
        intake->source_shape = *ending->shape;
        intake->tensor.is_flat = ending->shape->rank == 1;
        intake->first_null = ending->first_null;
    }
    return true;
}

struct sink *intake_open(struct intake *intake, const struct params *params,
                         const struct engine *engine, struct receiver *receiver)
{
    intake->sink = (struct sink){.begin = begin_tensor, .write = write_tensor, .end = end_tensor};
    intake->receiver = receiver;
    intake->params = params;
    intake->engine = engine;
    intake->source.typing = UNTYPED;
    intake->expected = UNKNOWN_DIM;
    intake->first_null = NO_INDEX;
    return &intake->sink;
}

static bool transpose_kept(struct intake *intake)
{
    struct account *account = intake->params->account;
    struct buffer column_major = {0};
    if (!buffer_append(account, &column_major, buffer_bytes(&intake->kept)))
        return false;
    if (column_major.size)
        transpose(intake->engine, column_major.data, intake->kept.data, intake->source_shape.dims,
                  intake->source_shape.rank, dtype_bytes(kept_dtype(intake), 1));
    buffer_free(account, &column_major);
    return true;
}

/* For bytes that were kept before T was known. */
static bool unpack_kept(struct intake *intake)
{
    struct account *account = intake->params->account;
    struct buffer packed = {0};
    if (!buffer_append(account, &packed, buffer_bytes(&intake->kept)))
        return false;
    intake->kept.size = intake->tensor.count = 0;
    retype_as_packed(intake);
    bool ok = deliver_packed(intake, buffer_bytes(&packed));
    buffer_free(account, &packed);
    return ok;
}

bool intake_close(struct intake *intake)
{
    struct error *error = intake->params->account->error;
    const struct tensor *tensor = &intake->tensor;
    size_t width = dtype_bytes(intake->source.dtype, 1);
    if (intake->carried % width)
        return fail(error, MALFORMED_BODY,
                    "the body ends within the value at position %zu; a %s takes %zu bytes",
                    tensor->count + intake->carried / width, dtypes[intake->source.dtype].name,
                    width);
    if ((intake->carried &&
         !deliver_bytes(intake, (struct bytes){intake->carry, intake->carried})) ||
        !intake->receiver->settle(intake->receiver) ||
        (intake->source.column_major && !transpose_kept(intake)) ||
        (holds_packed_codes(intake) && !unpack_kept(intake)) ||
        !find_shape(intake, tensor->count) || !find_layout(intake))
        return false;
    intake->tensor.count = intake->expected;
    intake->kept.size = min_size(intake->kept.size, dtype_bytes(kept_dtype(intake), tensor->count));
    if (intake->first_null != NO_INDEX &&
        param_choice(intake->params, P_NON_FINITE) != NON_FINITE_CLAMP)
        return fail(error, MALFORMED_BODY,
                    "input has 'null' at position %zu, which is how JavaScript and Rust write NaN; "
                    "remove it, or pass non_finite=clamp to count it as 0",
                    intake->first_null);
    if (!tensor->count && !intake->demand.block_size && tensor->layout.slices > MAX_EMPTY_PARTS)
        return fail(error, TOO_LARGE, "an empty tensor may have %d slices at most, not %zu",
                    MAX_EMPTY_PARTS, tensor->layout.slices);
    return intake->phase == STARTED || start(intake);
}
