#include "api/tensor/intake.h"

#include "engine/transpose.h"

static enum dtype kept_dtype(const struct intake *intake)
{
    return intake->keeps_type || intake->awaits_type ? holder_of(intake->source.dtype)
                                                     : DTYPE_FLOAT32;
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
static bool find_geometry(struct intake *intake, size_t count)
{
    bool is_found;
    if (!find_shape(&intake->tensor, intake->params, &intake->source_shape, count,
                    is_packed(intake->source.dtype)) ||
        !find_layout(&intake->tensor, &intake->demand, &is_found, intake->params->account->error))
        return false;
    intake->expected = shape_count(&intake->tensor.shape, 0);
    if (is_found && intake->phase == NEEDS_LAYOUT)
        intake->phase = HAS_LAYOUT;
    return true;
}

/* Whether the parameters say what the bytes are. U8 does hold packed codes, if T says so. */
static bool holds_bytes(const struct intake *intake)
{
    const struct source *source = &intake->source;
    return source->typing == UNTYPED ||
           (source->typing == TYPED_BY_CLIENT && source->dtype == DTYPE_UINT8 &&
            is_packed(intake->demand.untyped));
}

/* Makes the last dimension count values, where it has counted bytes. */
static bool retype_rows(struct intake *intake)
{
    struct shape *shape = &intake->source_shape;
    enum dtype dtype = intake->source.dtype;
    if (!shape->rank)
        *shape = (struct shape){1, {1}};
    size_t *width = &shape->dims[shape->rank - 1], bytes = *width;
    if (bytes == UNKNOWN_DIM)
        return true;
    *width = dtype_count(dtype, bytes);
    return dtype_bytes(dtype, *width) == bytes ||
           fail(intake->params->account->error, MALFORMED_BODY,
                "a string of the input holds %zu bytes, which are not whole values of %s; check "
                "input_dtype",
                bytes, dtypes[dtype].name);
}

static bool begin_tensor(struct sink *sink, const struct source *source)
{
    struct intake *intake = (struct intake *)sink;
    intake->source = *source;
    intake->source.shape = NULL; /* it is only lent */
    intake->source_shape = source->shape ? *source->shape : (struct shape){1, {UNKNOWN_DIM}};
    if (source->params_may_follow) {
        intake->awaits_type = source->typing == UNTYPED;
        intake->source.dtype = intake->awaits_type ? DTYPE_UINT8 : source->dtype;
        return true;
    }
    if (!intake->receiver->settle(intake->receiver))
        return false;
    if (holds_bytes(intake)) {
        if (source->column_major) /* the bytes must be in order before they are unpacked */
            return true;
        intake->source.dtype = intake->demand.untyped;
        if (!retype_rows(intake))
            return false;
    }
    /* Without an axis or rows to rotate, the shape changes no code. */
    if (source->shape_follows && (intake->demand.has_axis || intake->demand.rotates) &&
        !param_get(intake->params, P_SHAPE))
        return true;
    return find_geometry(intake, shape_count(&intake->source_shape, 0));
}

static bool take_shape(struct intake *intake, const struct shape *shape)
{
    intake->source_shape = *shape;
    return intake->source.typing != UNTYPED || intake->awaits_type || retype_rows(intake);
}

static bool foretell_shape(struct sink *sink, const struct shape *shape)
{
    struct intake *intake = (struct intake *)sink;
    assert(!intake->source.params_may_follow);
    return take_shape(intake, shape) && find_geometry(intake, UNKNOWN_DIM);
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

static bool hand_on(void *context, struct span span)
{
    struct intake *intake = context;
    return (!intake->demand.keeps || keep(intake, &span)) &&
           intake->receiver->span(intake->receiver, span);
}

/* Moves what is kept to a buffer of the caller's, so that it can come in again. */
static bool take_kept(struct intake *intake, struct buffer *to)
{
    bool ok = buffer_append(intake->params->account, to, buffer_bytes(&intake->kept));
    intake->kept.size = 0;
    return ok;
}

static bool rotate_kept(struct intake *intake)
{
    struct buffer unrotated = {0};
    bool ok =
        rotator_open(&intake->rotator, intake->params, intake->engine, &intake->tensor.shape) &&
        take_kept(intake, &unrotated) &&
        rotator_add(
            &intake->rotator,
            (struct span){DTYPE_FLOAT32, unrotated.data, 0, BUFFER_COUNT(&unrotated, float)},
            hand_on, intake);
    buffer_free(intake->params->account, &unrotated);
    return ok;
}

static bool start(struct intake *intake)
{
    struct receiver *receiver = intake->receiver;
    intake->phase = STARTED;
    if (!receiver->start(receiver) || (intake->demand.rotates && !rotate_kept(intake)))
        return false;
    /* Rotated rows are handed on by now, but a receiver always gets a span, if an empty one. */
    if (!intake->rotator.done && !receiver->span(receiver, intake_kept(intake)))
        return false;
    if (!intake->demand.keeps)
        intake_drop_kept(intake);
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
    /* Waiting for a value per grid, a shape that is only announced costs nothing. */
    if (intake->phase == HAS_LAYOUT && !intake->source.column_major &&
        tensor->count >= grids_at_start(tensor, &intake->demand) && !start(intake))
        return false;
    if (intake->phase != STARTED)
        return keep(intake, &span);
    return intake->demand.rotates ? rotator_add(&intake->rotator, span, hand_on, intake)
                                  : hand_on(intake, span);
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
    if (!ending)
        return true;
    intake->tensor.is_flat = ending->shape->rank == 1;
    intake->tensor.ids = ending->ids;
    intake->first_null = ending->first_null;
    return take_shape(intake, ending->shape);
}

struct sink *intake_open(struct intake *intake, const struct params *params,
                         const struct engine *engine, struct receiver *receiver)
{
    intake->sink = (struct sink){.begin = begin_tensor,
                                 .write = write_tensor,
                                 .end = end_tensor,
                                 .foretell = foretell_shape};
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

static bool deliver_carried(struct intake *intake)
{
    size_t width = dtype_bytes(intake->source.dtype, 1), carried = intake->carried;
    intake->carried = 0;
    if (carried % width)
        return fail(intake->params->account->error, MALFORMED_BODY,
                    "the body ends within the value at position %zu; a %s takes %zu bytes",
                    intake->tensor.count + carried / width, dtypes[intake->source.dtype].name,
                    width);
    return !carried || deliver_bytes(intake, (struct bytes){intake->carry, carried});
}

/* For bytes that were kept before their type was known. */
static bool retype_kept(struct intake *intake)
{
    struct buffer bytes = {0};
    intake->tensor.count = 0;
    intake->awaits_type = false;
    intake->source.dtype = intake->demand.untyped;
    bool ok = retype_rows(intake) && take_kept(intake, &bytes) &&
              deliver_bytes(intake, buffer_bytes(&bytes));
    buffer_free(intake->params->account, &bytes);
    return ok;
}

bool intake_close(struct intake *intake)
{
    struct error *error = intake->params->account->error;
    const struct tensor *tensor = &intake->tensor;
    if (!deliver_carried(intake) || !intake->receiver->settle(intake->receiver) ||
        (intake->source.column_major && !transpose_kept(intake)))
        return false;
    bool is_untyped_yet =
        intake->awaits_type || (intake->source.typing != UNTYPED && holds_bytes(intake));
    if ((is_untyped_yet && !retype_kept(intake)) || !find_geometry(intake, tensor->count))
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
