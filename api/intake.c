#include "api/intake.h"

#include "api/job.h"
#include "engine/transpose.h"

static enum dtype kept_dtype(const struct job *job)
{
    return job->operation->reads_codes ? job->intake.source.dtype : DTYPE_FLOAT32;
}

struct span intake_kept(const struct job *job)
{
    const struct buffer *kept = &job->intake.kept;
    enum dtype dtype = kept_dtype(job);
    return (struct span){dtype, buffer_bytes(kept).data, 0, kept->size / dtypes[dtype].bytes};
}

/* `count` is UNKNOWN_DIM while it is not known. */
static bool find_shape(struct job *job, size_t count)
{
    struct intake *intake = &job->intake;
    if (param_get(&job->params, P_SHAPE)) {
        if (!param_shape(&job->params, &intake->shape))
            return false;
    } else if (intake->source.shape_is == SHAPE_NONE) {
        intake->shape.rank = 1;
        intake->shape.dims[0] = UNKNOWN_DIM;
    } else {
        intake->shape = intake->own_shape;
    }
    if (count != UNKNOWN_DIM && !shape_fit(&intake->shape, count))
        return fail_on(job->error, SHAPE_MISMATCH, "shape",
                       "shape %s does not fit the body's %zu values; its entries must multiply to "
                       "that count",
                       shape_text(&intake->shape).text, count);
    intake->expected = shape_count(&intake->shape, 0);
    return true;
}

/* Leaves has_layout false if a dimension from the axis on is still unknown. */
static bool find_layout(struct job *job)
{
    struct intake *intake = &job->intake;
    int rank = (int)intake->shape.rank;
    if (intake->has_axis && !rank)
        return fail_on(job->error, INVALID_PARAMETER, "axis",
                       "the input is a scalar, which has no axis to work along; send a list");
    if (intake->has_axis && (intake->axis < -rank || intake->axis >= rank))
        return fail_on(job->error, INVALID_PARAMETER, "axis",
                       "axis is %d, but the input has shape %s, so it must be from %d to %d",
                       intake->axis, shape_text(&intake->shape).text, -rank, rank - 1);
    intake->layout = WHOLE_TENSOR;
    if (intake->has_axis) {
        intake->axis += intake->axis < 0 ? rank : 0;
        size_t axis = (size_t)intake->axis;
        if (shape_count(&intake->shape, axis) == UNKNOWN_DIM)
            return true;
        intake->layout =
            (struct layout){intake->shape.dims[axis], shape_count(&intake->shape, axis + 1)};
    }
    intake->has_layout = true;
    return true;
}

bool intake_open(struct job *job, struct source source)
{
    struct intake *intake = &job->intake;
    intake->source = source;
    intake->expected = UNKNOWN_DIM;
    if (source.params_may_follow)
        return true;
    if (!job_settle(job))
        return false;
    if (source.shape_is == SHAPE_FOLLOWS && intake->has_axis && !param_get(&job->params, P_SHAPE))
        return true;
    if (source.shape_is == SHAPE_FOLLOWS) /* without an axis, the shape changes no code */
        intake->own_shape = (struct shape){1, {UNKNOWN_DIM}};
    return find_shape(job, source.shape_is == SHAPE_KNOWN ? shape_count(&intake->own_shape, 0)
                                                          : UNKNOWN_DIM) &&
           find_layout(job);
}

static bool start(struct job *job)
{
    struct intake *intake = &job->intake;
    intake->started = true;
    if (!job->operation->start(job) || !job->operation->span(job, intake_kept(job)))
        return false;
    if (!intake->keeps)
        buffer_free(job->account, &intake->kept);
    return true;
}

/* Appends a span to what is kept, and points it there. */
static bool keep(struct job *job, struct span *span)
{
    enum dtype dtype = kept_dtype(job);
    void *copy = buffer_extend(job->account, &job->intake.kept, span->count * dtypes[dtype].bytes);
    if (!copy)
        return false;
    if (dtype == span->dtype)
        memcpy(copy, span->data, span->count * dtypes[dtype].bytes);
    else
        job->engine.kernels->widen[span->dtype](span->data, copy, span->count);
    *span = (struct span){dtype, copy, span->first, span->count};
    return true;
}

static bool deliver(struct job *job, const char *values, size_t count)
{
    struct intake *intake = &job->intake;
    struct span span = {intake->source.dtype, values, intake->count, count};
    intake->count += count;
    if (intake->count > intake->expected)
        return true; /* the rest is only counted, for the message */
    /* Tables wait for a value per slice, so that a shape that is only announced costs nothing. */
    if (!intake->started && intake->has_layout && !intake->source.column_major &&
        intake->count >= intake->layout.slices && !start(job))
        return false;
    if ((!intake->started || intake->keeps) && !keep(job, &span))
        return false;
    return !intake->started || job->operation->span(job, span);
}

static bool deliver_bytes(struct job *job, struct bytes bytes)
{
    size_t width = dtypes[job->intake.source.dtype].bytes;
    if (!job->intake.source.big_endian)
        return deliver(job, bytes.data, bytes.size / width);
    char swapped[4096];
    while (bytes.size) {
        struct bytes block = bytes_take(&bytes, sizeof swapped);
        job->engine.kernels->swap_bytes(block.data, swapped, block.size / width, width);
        if (!deliver(job, swapped, block.size / width))
            return false;
    }
    return true;
}

static void carry(struct intake *intake, struct bytes bytes)
{
    memcpy(intake->carry + intake->carried, bytes.data, bytes.size);
    intake->carried += bytes.size;
}

bool intake_feed(struct job *job, struct bytes bytes)
{
    struct intake *intake = &job->intake;
    size_t group = GROUP * dtypes[intake->source.dtype].bytes;
    if (intake->carried) {
        carry(intake, bytes_take(&bytes, group - intake->carried));
        if (intake->carried < group)
            return true;
        intake->carried = 0;
        if (!deliver_bytes(job, (struct bytes){intake->carry, group}))
            return false;
    }
    struct bytes whole = bytes_take(&bytes, bytes.size - bytes.size % group);
    carry(intake, bytes);
    return !whole.size || deliver_bytes(job, whole);
}

static bool transpose_kept(struct job *job)
{
    struct intake *intake = &job->intake;
    size_t size = intake->kept.size;
    if (!buffer_append(job->account, &intake->column_major, buffer_bytes(&intake->kept)))
        return false;
    if (size)
        transpose(&job->engine, intake->column_major.data, intake->kept.data,
                  intake->own_shape.dims, intake->own_shape.rank, dtypes[kept_dtype(job)].bytes);
    buffer_free(job->account, &intake->column_major);
    return true;
}

bool intake_close(struct job *job)
{
    struct intake *intake = &job->intake;
    const struct dtype_traits *type = &dtypes[intake->source.dtype];
    if (intake->carried % type->bytes)
        return fail(job->error, MALFORMED_BODY,
                    "the body ends within the value at position %zu; a %s takes %zu bytes",
                    intake->count + intake->carried / type->bytes, type->name, type->bytes);
    if ((intake->carried && !deliver_bytes(job, (struct bytes){intake->carry, intake->carried})) ||
        !job_settle(job) || !find_shape(job, intake->count) || !find_layout(job))
        return false;
    if (!intake->count && intake->layout.slices > MAX_EMPTY_PARTS)
        return fail(job->error, TOO_LARGE, "an empty tensor may have %d slices at most, not %zu",
                    MAX_EMPTY_PARTS, intake->layout.slices);
    return (!intake->source.column_major || transpose_kept(job)) && (intake->started || start(job));
}
