/*
 * One function ends each phase:
 *
 *     AWAITS_PARAMETERS   finalize_params()   the consumer checks them, and states its needs
 *     AWAITS_TYPE         resolve_type()      untyped bytes get the type that the parameters give
 *     AWAITS_LAYOUT       resolve_layout()    the shape and the axis give the layout
 *     AWAITS_VALUES       start_consumer()    the consumer plans, and gets the kept values
 *     STREAMING
 *
 * begin_tensor() goes through as many of the first three as the start of the body allows.
 * hint_shape() may end the third, and take_values() the fourth. intake_close() goes through all
 * that are left.
 */
#include "api/tensor/intake.h"

#include "engine/transpose.h"
#include "engine/values.h"

/* The kept values: all that came before STREAMING, and the rest too if the consumer asks. */

static bool lacks_type(const struct intake *intake)
{
    return intake->beginning.typing == UNTYPED && intake->phase <= AWAITS_TYPE;
}

static enum dtype kept_dtype(const struct intake *intake)
{
    if (intake->keeps_type || lacks_type(intake))
        return unpacked_type(intake->reader.dtype);
    return DTYPE_FLOAT32;
}

struct span intake_kept(const struct intake *intake)
{
    enum dtype dtype = kept_dtype(intake);
    return (struct span){dtype, buffer_bytes(&intake->kept).data, 0,
                         dtype_count(dtype, intake->kept.size)};
}

struct span intake_sent(const struct intake *intake)
{
    if (!intake->keeps_sent)
        return intake_kept(intake);
    return (struct span){DTYPE_FLOAT32, buffer_bytes(&intake->sent).data, 0,
                         BUFFER_COUNT(&intake->sent, float)};
}

void intake_drop_kept(struct intake *intake)
{
    buffer_free(intake->params->account, &intake->sent);
    buffer_free(intake->params->account, &intake->kept);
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

/* Moves the kept bytes to `to`, so that the caller can feed them through the intake again. */
static bool take_kept(struct intake *intake, struct buffer *to)
{
    bool ok = buffer_append(intake->params->account, to, buffer_bytes(&intake->kept));
    intake->kept.size = 0;
    return ok;
}

static bool transpose_kept(struct intake *intake)
{
    struct account *account = intake->params->account;
    struct buffer column_major = {0};
    if (!buffer_append(account, &column_major, buffer_bytes(&intake->kept)))
        return false;
    if (column_major.size)
        transpose(intake->engine, column_major.data, intake->kept.data, intake->body_shape.dims,
                  intake->body_shape.rank, dtype_bytes(kept_dtype(intake), 1));
    buffer_free(account, &column_major);
    return true;
}

/* Phase 1: AWAITS_PARAMETERS */
static bool finalize_params(struct intake *intake)
{
    assert(intake->phase == AWAITS_PARAMETERS);
    intake->phase = AWAITS_TYPE;
    return intake->consumer->finalize_params(intake->consumer);
}

/* Phase 2: AWAITS_TYPE */

/* Whether the parameters say what the bytes are. A file's U8 holds packed codes, if T says so. */
static bool is_typed_by_parameters(const struct intake *intake)
{
    const struct beginning *beginning = &intake->beginning;
    return beginning->typing == UNTYPED ||
           (beginning->typing == TYPED_BY_CLIENT && beginning->dtype == DTYPE_UINT8 &&
            is_packed(intake->needs.raw_dtype));
}

/* An untyped tensor's last dimension counts bytes. This converts it to values of the type. */
static bool count_row_in_values(struct intake *intake)
{
    struct shape *shape = &intake->body_shape;
    enum dtype dtype = intake->reader.dtype;
    if (!shape->rank)
        *shape = (struct shape){1, {1}};
    size_t *width = &shape->dims[shape->rank - 1], bytes = *width;
    if (bytes == UNKNOWN_DIM)
        return true;
    *width = dtype_count(dtype, bytes);
    if (dtype_bytes(dtype, *width) != bytes)
        return fail(
            intake->params->account->error, MALFORMED_BODY,
            "a string of the input holds %zu bytes, which are not whole values of %s; check "
            "input_dtype",
            bytes, dtypes[dtype].name);
    return true;
}

/* Reads the bytes that were kept without a type again, now as values of the reader's type. */
static bool reread_kept(struct intake *intake)
{
    struct account *account = intake->params->account;
    struct buffer bytes = {0};
    intake->tensor.count = intake->reader.count = 0;
    if (!take_kept(intake, &bytes))
        return false;
    bool ok = value_reader_feed(&intake->reader, buffer_bytes(&bytes));
    if (ok)
        ok = value_reader_end(&intake->reader, account->error);
    buffer_free(account, &bytes);
    return ok;
}

static bool resolve_type(struct intake *intake)
{
    assert(intake->phase == AWAITS_TYPE);
    intake->phase = AWAITS_LAYOUT;
    if (!is_typed_by_parameters(intake))
        return true;
    intake->reader.dtype = intake->needs.raw_dtype;
    if (!count_row_in_values(intake))
        return false;
    if (!intake->kept.size)
        return true;
    return reread_kept(intake);
}

/* Phase 3: AWAITS_LAYOUT */

/*
 * Ends the phase if enough of the shape is known. Later phases call it again, to complete the shape
 * and to check it against `count`, which is UNKNOWN_DIM until the count of values is known.
 */
static bool resolve_layout(struct intake *intake, size_t count)
{
    bool has_layout;
    if (!find_shape(&intake->tensor, intake->params, &intake->body_shape, count,
                    is_packed(intake->reader.dtype)))
        return false;
    if (!find_layout(&intake->tensor, &intake->needs, &has_layout, intake->params->account->error))
        return false;
    intake->expected = shape_count(&intake->tensor.shape, 0);
    if (has_layout && intake->phase == AWAITS_LAYOUT)
        intake->phase = AWAITS_VALUES;
    return true;
}

/* Phase 4: AWAITS_VALUES */

/*
 * The consumer allocates a grid for each slice when it starts. Waiting for as many values means
 * that a client cannot take memory just by claiming a huge shape.
 */
static bool has_enough_values(const struct intake *intake)
{
    if (intake->beginning.column_major)
        return false; /* none is in row-major order until all have come */
    if (intake->needs.wants_all_first)
        return false;
    return intake->tensor.count >= grids_at_start(&intake->tensor, &intake->needs);
}

/* Gives the consumer a span, and keeps a copy if it has asked for that. */
static bool deliver(void *context, struct span span)
{
    struct intake *intake = context;
    if (intake->needs.keeps_values && !keep(intake, &span))
        return false;
    return intake->consumer->span(intake->consumer, span);
}

/* Notes values as they were sent, before they are centred or rotated. */
static bool note_sent(struct intake *intake, struct span span)
{
    summary_add(&intake->summary, intake->engine, span);
    if (!intake->keeps_sent)
        return true;
    float *copy = buffer_extend(intake->params->account, &intake->sent, span.count * sizeof(float));
    if (copy)
        intake->engine->kernels->widen[span.dtype](span.data, copy, span.count);
    return copy;
}

static struct span center(const struct intake *intake, struct span floats, float *out)
{
    bool clears_nan = param_choice(intake->params, P_NON_FINITE) == NON_FINITE_CLAMP;
    subtract_row(param_row(intake->params, P_OFFSET), intake->engine, floats, clears_nan, out);
    return (struct span){DTYPE_FLOAT32, out, floats.first, floats.count};
}

static bool rotate_kept(struct intake *intake)
{
    struct buffer unrotated = {0};
    if (!rotator_open(&intake->rotator, intake->params, intake->engine, &intake->tensor.shape))
        return false;
    if (!take_kept(intake, &unrotated))
        return false;
    struct span values = {DTYPE_FLOAT32, unrotated.data, 0, BUFFER_COUNT(&unrotated, float)};
    bool ok = rotator_add(&intake->rotator, values, deliver, intake);
    buffer_free(intake->params->account, &unrotated);
    return ok;
}

/* Starts the consumer, and gives it the values that were kept so far. */
static bool start_consumer(struct intake *intake)
{
    struct consumer *consumer = intake->consumer;
    intake->phase = STREAMING;
    if (!consumer->start(consumer) || !note_sent(intake, intake_kept(intake)))
        return false;
    if (intake->needs.centers)
        center(intake, intake_kept(intake), BUFFER_ITEMS(&intake->kept, float));
    if (intake->needs.rotates && !rotate_kept(intake))
        return false;
    /* rotate_kept() has delivered any whole rows. Without one, the consumer gets an empty span. */
    if (!intake->rotator.done && !consumer->span(consumer, intake_kept(intake)))
        return false;
    if (!intake->needs.keeps_values)
        intake_drop_kept(intake);
    return true;
}

/* Phase 5: STREAMING */

static bool rotate_and_deliver(struct intake *intake, struct span span)
{
    if (intake->needs.rotates)
        return rotator_add(&intake->rotator, span, deliver, intake);
    return deliver(intake, span);
}

/* A chunk is centred and then converted while it is in the first cache. */
static bool stream_centered(struct intake *intake, struct span span)
{
    _Alignas(64) float chunk[2 * BLOCK_CHUNK];
    for (size_t done = 0; done < span.count; done += COUNT_OF(chunk)) {
        struct span floats =
            as_floats(intake->engine->kernels, span_part(span, done, COUNT_OF(chunk)), chunk);
        if (!note_sent(intake, floats) ||
            !rotate_and_deliver(intake, center(intake, floats, chunk)))
            return false;
    }
    return true;
}

static bool stream(struct intake *intake, struct span span)
{
    if (intake->needs.centers)
        return stream_centered(intake, span);
    return note_sent(intake, span) && rotate_and_deliver(intake, span);
}

/* The sink's calls, which drive the phases */

static bool take_values(void *context, const char *values, size_t count)
{
    struct intake *intake = context;
    struct tensor *tensor = &intake->tensor;
    struct span span = {unpacked_type(intake->reader.dtype), values, tensor->count, count};
    tensor->count += count;
    if (span.first >= intake->expected)
        return true; /* the rest is only counted: it is padding, or a mistake to name at the end */
    span.count = min_size(count, intake->expected - span.first);
    if (intake->phase == AWAITS_VALUES && has_enough_values(intake)) {
        if (!start_consumer(intake))
            return false;
    }
    if (intake->phase == STREAMING)
        return stream(intake, span);
    return keep(intake, &span);
}

/* Goes through as many phases as the start of the body allows. */
static bool begin_tensor(struct sink *sink, const struct beginning *beginning)
{
    struct intake *intake = (struct intake *)sink;
    intake->beginning = *beginning;
    intake->beginning.shape = NULL; /* it is borrowed for this call only */
    intake->body_shape = beginning->shape ? *beginning->shape : (struct shape){1, {UNKNOWN_DIM}};
    intake->reader.dtype = beginning->typing == UNTYPED ? DTYPE_UINT8 : beginning->dtype;
    intake->reader.big_endian = beginning->big_endian;
    if (beginning->params_may_follow)
        return true;
    if (!finalize_params(intake))
        return false;
    if (beginning->column_major && is_typed_by_parameters(intake))
        return true; /* packed bytes must be put in order before they are unpacked */
    if (!resolve_type(intake))
        return false;
    const struct consumer_needs *needs = &intake->needs;
    bool shape_matters = needs->has_axis || needs->rotates || needs->wants_width;
    if (shape_matters && beginning->shape_follows && !param_get(intake->params, P_SHAPE))
        return true;
    return resolve_layout(intake, shape_count(&intake->body_shape, 0));
}

static bool take_shape(struct intake *intake, const struct shape *shape)
{
    intake->body_shape = *shape;
    if (intake->beginning.typing == UNTYPED && !lacks_type(intake))
        return count_row_in_values(intake);
    return true;
}

static bool hint_shape(struct sink *sink, const struct shape *shape)
{
    struct intake *intake = (struct intake *)sink;
    assert(intake->phase >= AWAITS_LAYOUT);
    if (!take_shape(intake, shape))
        return false;
    return resolve_layout(intake, UNKNOWN_DIM);
}

static bool write_tensor(struct sink *sink, struct bytes bytes)
{
    return value_reader_feed(&((struct intake *)sink)->reader, bytes);
}

static bool end_tensor(struct sink *sink, const struct ending *ending)
{
    struct intake *intake = (struct intake *)sink;
    assert(!ending == !intake->beginning.shape_follows);
    if (!ending)
        return true;
    intake->tensor.is_flat = ending->shape->rank == 1;
    intake->tensor.ids = ending->ids;
    intake->first_null = ending->first_null;
    return take_shape(intake, ending->shape);
}

/* The owner's calls */

struct sink *intake_open(struct intake *intake, const struct params *params,
                         const struct engine *engine, struct consumer *consumer)
{
    intake->sink = (struct sink){
        .begin = begin_tensor, .write = write_tensor, .end = end_tensor, .hint_shape = hint_shape};
    intake->consumer = consumer;
    intake->params = params;
    intake->engine = engine;
    intake->beginning.typing = UNTYPED;
    intake->reader.kernels = engine->kernels;
    intake->reader.take = take_values;
    intake->reader.context = intake;
    intake->expected = UNKNOWN_DIM;
    intake->first_null = NO_INDEX;
    return &intake->sink;
}

static bool check_whole_tensor(const struct intake *intake)
{
    struct error *error = intake->params->account->error;
    const struct tensor *tensor = &intake->tensor;
    if (intake->first_null != NO_INDEX &&
        param_choice(intake->params, P_NON_FINITE) != NON_FINITE_CLAMP)
        return fail(error, MALFORMED_BODY,
                    "input has 'null' at position %zu, which is how JavaScript and Rust write NaN; "
                    "remove it, or pass non_finite=clamp to count it as 0",
                    intake->first_null);
    bool has_slices = !intake->needs.block_size && !intake->needs.derives_grids;
    if (!tensor->count && has_slices && tensor->layout.slices > MAX_EMPTY_PARTS)
        return fail(error, TOO_LARGE, "an empty tensor may have %d slices at most, not %zu",
                    MAX_EMPTY_PARTS, tensor->layout.slices);
    return true;
}

/* The whole body has been read, so every phase that is left can end. */
bool intake_close(struct intake *intake)
{
    if (!value_reader_end(&intake->reader, intake->params->account->error))
        return false;
    if (intake->phase == AWAITS_PARAMETERS && !finalize_params(intake))
        return false;
    if (intake->beginning.column_major && !transpose_kept(intake))
        return false;
    if (intake->phase == AWAITS_TYPE && !resolve_type(intake))
        return false;
    if (!resolve_layout(intake, intake->tensor.count))
        return false;
    /* The last of an even count of 4-bit codes may have been padding. */
    intake->tensor.count = intake->expected;
    intake->kept.size =
        min_size(intake->kept.size, dtype_bytes(kept_dtype(intake), intake->expected));
    if (!check_whole_tensor(intake))
        return false;
    if (intake->phase == STREAMING)
        return true;
    return start_consumer(intake);
}

enum dtype intake_stated_type(const struct intake *intake)
{
    return intake->beginning.typing == TYPED_BY_CLIENT ? intake->beginning.dtype : DTYPE_COUNT;
}

size_t intake_least_values(const struct intake *intake, size_t body_bytes)
{
    const struct beginning *beginning = &intake->beginning;
    if (intake->tensor.count) /* they have come already, and are charged for */
        return 0;
    if (beginning->typing == UNTYPED && beginning->shape_follows)
        return 0;
    if (beginning->typing == UNTYPED)
        return dtype_count(intake->needs.raw_dtype, min_size(body_bytes, MAX_VALUES));
    size_t count = shape_count(&intake->body_shape, 0);
    bool fits_body = count != UNKNOWN_DIM && dtype_bytes(beginning->dtype, count) <= body_bytes;
    return fits_body ? count : 0;
}
