/* Routes a file's bytes: the header to its parser, the input to the intake, the rest to nowhere. */
#include "api/formats/safetensors.h"
#include "api/json_tree.h"

struct reader {
    struct buffer gathered; /* the length and the header, and later a parameter's tensor */
    struct buffer floats;
    bool in_data;
    size_t offset, next_segment;
    struct contents contents;
};

static bool decode_open(struct job *job)
{
    return buffer_extend_zeroed(job->account, &job->decoder_state, sizeof(struct reader));
}

static bool gather(struct job *job, struct reader *reader, struct bytes *bytes, size_t in_all)
{
    return reader->gathered.size >= in_all ||
           buffer_append(job->account, &reader->gathered,
                         bytes_take(bytes, in_all - reader->gathered.size));
}

static bool feed_header(struct job *job, struct reader *reader, struct bytes *bytes)
{
    size_t length;
    if (!gather(job, reader, bytes, LENGTH_BYTES))
        return false;
    if (reader->gathered.size < LENGTH_BYTES)
        return true;
    memcpy(&length, reader->gathered.data, LENGTH_BYTES);
    if (length > UINT32_MAX)
        return fail(job->error, MALFORMED_BODY,
                    "the body does not start like a safetensors file; a pickled checkpoint (.pt, "
                    ".bin) must be saved as safetensors first");
    if (length > MAX_STRUCTURE_BYTES)
        return fail(job->error, TOO_LARGE,
                    "the safetensors header has %zu bytes; the limit is %d, so send fewer tensors",
                    length, MAX_STRUCTURE_BYTES);
    if (!gather(job, reader, bytes, LENGTH_BYTES + length))
        return false;
    if (reader->gathered.size < LENGTH_BYTES + length)
        return true;
    struct bytes header = {reader->gathered.data + LENGTH_BYTES, length};
    if (!safetensors_read_header(job, header, &reader->contents))
        return false;
    buffer_free(job->account, &reader->gathered);
    reader->in_data = true;
    return true;
}

static bool set_param(struct job *job, struct reader *reader, const struct segment *segment)
{
    size_t count = reader->gathered.size / dtypes[segment->dtype].bytes;
    float *floats = buffer_extend(job->account, &reader->floats, count * sizeof(float));
    if (!floats)
        return false;
    job->engine.kernels->widen[segment->dtype](buffer_bytes(&reader->gathered).data, floats, count);
    buffer_free(job->account, &reader->gathered);
    bool ok = params_set_floats(&job->params, segment->param, &reader->floats);
    buffer_free(job->account, &reader->floats);
    return ok;
}

/* Removes the bytes that lie before an offset, and returns them. */
static struct bytes take_until(struct reader *reader, struct bytes *bytes, size_t offset)
{
    struct bytes front = bytes_take(bytes, offset > reader->offset ? offset - reader->offset : 0);
    reader->offset += front.size;
    return front;
}

static bool feed_data(struct job *job, struct reader *reader, struct bytes bytes)
{
    const struct contents *contents = &reader->contents;
    for (; reader->next_segment < contents->count; reader->next_segment++) {
        const struct segment *segment = &contents->segments[reader->next_segment];
        bool is_input = segment->param == PARAMS;
        take_until(reader, &bytes, segment->begin);
        if (reader->offset < segment->begin)
            return true;
        struct source source = {.dtype = segment->dtype,
                                .has_own_dtype = true,
                                .params_may_follow = reader->next_segment + 1 < contents->count,
                                .shape_is = SHAPE_KNOWN};
        if (is_input && job->intake.source.shape_is != SHAPE_KNOWN && !intake_open(job, source))
            return false;
        struct bytes part = take_until(reader, &bytes, segment->end);
        if (!(is_input ? intake_feed(job, part)
                       : buffer_append(job->account, &reader->gathered, part)))
            return false;
        if (reader->offset < segment->end)
            return true;
        if (!is_input && !set_param(job, reader, segment))
            return false;
    }
    take_until(reader, &bytes, contents->data_bytes);
    return !bytes.size ||
           fail(job->error, MALFORMED_BODY,
                "the safetensors file goes on after the %zu bytes of data that its header lists",
                contents->data_bytes);
}

static bool decode_feed(struct job *job, struct bytes bytes)
{
    struct reader *reader = (struct reader *)job->decoder_state.data;
    return (reader->in_data || feed_header(job, reader, &bytes)) &&
           (!reader->in_data || feed_data(job, reader, bytes));
}

static bool decode_end(struct job *job)
{
    const struct reader *reader = (const struct reader *)job->decoder_state.data;
    if (!reader->in_data)
        return fail(job->error, MALFORMED_BODY,
                    "the safetensors file is cut off in its header; with curl, use --data-binary, "
                    "not -d");
    return reader->offset == reader->contents.data_bytes ||
           fail(job->error, MALFORMED_BODY,
                "the safetensors file is cut off: it has %zu of the %zu bytes of data that its "
                "header lists",
                reader->offset, reader->contents.data_bytes);
}

const struct decoder safetensors_decoder = {decode_open, decode_feed, decode_end};
