/* NumPy's .npy: a signature, a version, a length, a Python dict as text, and then the values. */
#include "api/job.h"

#define SIGNATURE "\x93NUMPY"
enum { SIGNATURE_BYTES = 6, VERSION_END = 8, MAX_HEADER_BYTES = 1 << 16, HEADER_ALIGNMENT = 64 };

struct reader {
    struct buffer head; /* all before the values */
    bool in_values;
    size_t bytes_left;
};

static bool recognises(struct bytes prefix)
{
    return prefix.size >= SIGNATURE_BYTES && !memcmp(prefix.data, SIGNATURE, SIGNATURE_BYTES);
}

static bool take_token(struct bytes *text, const char *token)
{
    *text = bytes_trim(*text);
    return bytes_drop_prefix(text, token);
}

static bool take_string(struct bytes *text, struct bytes *string)
{
    take_token(text, "u"); /* Python 2's mark of Unicode */
    if (!take_token(text, "'") && !take_token(text, "\""))
        return false;
    *string = bytes_split(text, text->data[-1]);
    return text->size;
}

static bool take_shape(struct bytes *text, struct shape *shape)
{
    shape->rank = 0;
    if (!take_token(text, "("))
        return false;
    while (!take_token(text, ")")) {
        size_t dim = 0;
        if (!text->size || !is_digit(text->data[0]))
            return false;
        while (text->size && is_digit(text->data[0]) && dim <= MAX_VALUES)
            dim = dim * 10 + (size_t)(bytes_take(text, 1).data[0] - '0');
        take_token(text, "L");
        if (!shape_add(shape, dim))
            return false;
        if (!take_token(text, ","))
            return take_token(text, ")");
    }
    return true;
}

static bool read_dtype(struct job *job, struct bytes descr, struct source *source)
{
    struct bytes code = descr;
    bool big_endian = code.size && code.data[0] == '>';
    if (code.size && is_one_of(code.data[0], "<>|="))
        bytes_take(&code, 1);
    for (enum dtype dtype = 0; code.size == 2 && dtype < DTYPE_COUNT; dtype++) {
        const struct dtype_traits *type = &dtypes[dtype];
        if (type->kind && type->kind == code.data[0] && (int)type->bytes == code.data[1] - '0') {
            source->dtype = dtype;
            source->big_endian = big_endian && type->bytes > 1;
            return true;
        }
    }
    return fail(job->error, MALFORMED_BODY,
                "the npy dtype %s is not supported; save floats or integers of up to 64 bits",
                quoted(descr).text);
}

static bool read_entry(struct job *job, struct bytes *text, struct source *source, unsigned *seen)
{
    struct bytes key, descr;
    if (!take_string(text, &key) || !take_token(text, ":"))
        return false;
    unsigned entry = bytes_is(key, "descr")           ? 1
                     : bytes_is(key, "shape")         ? 2
                     : bytes_is(key, "fortran_order") ? 4
                                                      : 0;
    if (!entry || *seen & entry)
        return false;
    *seen |= entry;
    if (entry == 1) /* a list is a structured dtype, which read_dtype() names and refuses */
        return read_dtype(job, take_string(text, &descr) ? descr : *text, source);
    if (entry == 2)
        return take_shape(text, &job->intake.own_shape);
    source->column_major = take_token(text, "True");
    return source->column_major || take_token(text, "False");
}

static bool read_header(struct job *job, struct reader *reader, struct bytes header)
{
    struct source source = {.has_own_dtype = true, .shape_is = SHAPE_KNOWN};
    struct bytes text = header;
    unsigned seen = 0;
    bool ok = take_token(&text, "{");
    while (ok && seen != 7)
        ok = read_entry(job, &text, &source, &seen) && (take_token(&text, ",") || seen == 7);
    if (!ok || !take_token(&text, "}") || text.size)
        return fail(
            job->error, MALFORMED_BODY,
            "the npy header is wrong near %s; it must be a dict of descr, fortran_order and "
            "a shape of up to %d dimensions",
            quoted(text.size ? text : header).text, MAX_RANK);
    reader->in_values = true;
    reader->bytes_left = shape_count(&job->intake.own_shape, 0) * dtypes[source.dtype].bytes;
    return intake_open(job, source);
}

/* Reads what the head's bytes so far allow, and says how many it needs in all. */
static bool read_head(struct job *job, struct reader *reader, size_t *needed)
{
    struct bytes head = buffer_bytes(&reader->head);
    if (head.size < (*needed = VERSION_END))
        return true;
    if (!recognises(head))
        return fail(job->error, MALFORMED_BODY,
                    "the body does not start like an npy file; send what numpy.save writes (an "
                    ".npz archive must be unpacked first)");
    int version = (unsigned char)head.data[SIGNATURE_BYTES];
    if (version < 1 || version > 3)
        return fail(job->error, MALFORMED_BODY, "npy version %d is not 1, 2 or 3", version);
    size_t length_bytes = version == 1 ? 2 : 4, length = 0;
    if (head.size < (*needed += length_bytes))
        return true;
    memcpy(&length, head.data + VERSION_END, length_bytes);
    if (length > MAX_HEADER_BYTES)
        return fail(job->error, TOO_LARGE, "the npy header has %zu bytes; the limit is %d", length,
                    MAX_HEADER_BYTES);
    bytes_take(&head, *needed);
    *needed += length;
    return head.size < length || read_header(job, reader, head);
}

static bool decode_open(struct job *job)
{
    /* The file has no parameters, so only a T that its dtype implies can still be missing. */
    return buffer_extend_zeroed(job->account, &job->decoder_state, sizeof(struct reader)) &&
           (job->operation->reads_codes || job_settle(job));
}

static bool decode_feed(struct job *job, struct bytes bytes)
{
    struct reader *reader = (struct reader *)job->decoder_state.data;
    for (size_t needed; !reader->in_values;) {
        if (!read_head(job, reader, &needed))
            return false;
        if (!reader->in_values && !bytes.size)
            return true;
        if (!buffer_append(job->account, &reader->head,
                           bytes_take(&bytes, needed - reader->head.size)))
            return false;
    }
    struct bytes values = bytes_take(&bytes, reader->bytes_left);
    reader->bytes_left -= values.size;
    return intake_feed(job, values) &&
           (!bytes.size ||
            fail(job->error, MALFORMED_BODY,
                 "the npy file goes on after the values of its shape %s; send one array",
                 shape_text(&job->intake.own_shape).text));
}

static bool decode_end(struct job *job)
{
    const struct reader *reader = (const struct reader *)job->decoder_state.data;
    if (!reader->in_values)
        return fail(job->error, MALFORMED_BODY,
                    "the npy file is cut off in its header; with curl, use --data-binary, not -d");
    return !reader->bytes_left || fail(job->error, MALFORMED_BODY,
                                       "the npy file is cut off: its shape %s needs %zu more bytes",
                                       shape_text(&job->intake.own_shape).text, reader->bytes_left);
}

static bool encode(struct job *job)
{
    enum { CAPACITY = 4 * HEADER_ALIGNMENT, DICT_START = VERSION_END + 2 };
    const struct member *output = &job->result.members[0];
    const struct dtype_traits *type = &dtypes[output->dtype];
    char *head = buffer_extend(job->account, &job->encoder_state, CAPACITY);
    if (!head)
        return false;
    struct writer writer = writer_on(head, CAPACITY);
    write_bytes(&writer, (struct bytes){SIGNATURE "\1\0\0\0", DICT_START});
    write_text(&writer, type->bytes == 1 ? "{'descr': '|" : "{'descr': '<");
    write_text(&writer, (char[]){type->kind, (char)('0' + type->bytes), 0});
    write_text(&writer, "', 'fortran_order': False, 'shape': (");
    write_dims(&writer, output->shape);
    write_text(&writer, output->shape->rank == 1 ? ",)}" : ")}");
    while ((writer.size + 1) % HEADER_ALIGNMENT)
        write_text(&writer, " ");
    write_text(&writer, "\n");
    head[VERSION_END] = (char)(writer.size - DICT_START);
    job->reply.pieces[job->reply.piece_count++] = (struct bytes){head, writer.size};
    reply_bare_output(job);
    return true;
}

const struct format npy_format = {
    .name = "npy",
    .media_type = "application/x-npy",
    .is_bare = true,
    .recognises = recognises,
    .decoder = &(const struct decoder){decode_open, decode_feed, decode_end},
    .encoder = &(const struct encoder){.open = encode},
};
