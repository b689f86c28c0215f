/* NumPy's .npy: a signature, a version, a length, a Python dict as text, and then the values. */
#include "api/formats/format.h"

#define SIGNATURE "\x93NUMPY"
enum { SIGNATURE_BYTES = 6, VERSION_END = 8, MAX_HEADER_BYTES = 1 << 16, HEADER_ALIGNMENT = 64 };

struct reader {
    struct decoding decoding;
    struct buffer head; /* all before the values */
    struct shape shape;
    bool in_values;
    size_t bytes_left;
};

static enum likeness recognises(struct bytes prefix)
{
    if (prefix.size < SIGNATURE_BYTES || memcmp(prefix.data, SIGNATURE, SIGNATURE_BYTES) != 0)
        return UNLIKE;
    bool is_version_1 = prefix.size > SIGNATURE_BYTES && prefix.data[SIGNATURE_BYTES] == 1;
    bytes_take(&prefix, VERSION_END + (is_version_1 ? 2 : 4));
    return bytes_drop_token(&prefix, "{") ? HAS_ITS_HEADER : STARTS_ALIKE;
}

static bool take_string(struct bytes *text, struct bytes *string)
{
    bytes_drop_token(text, "u"); /* Python 2's mark of Unicode */
    if (!bytes_drop_token(text, "'") && !bytes_drop_token(text, "\""))
        return false;
    *string = bytes_split(text, text->data[-1]);
    return text->size;
}

static bool take_shape(struct bytes *text, struct shape *shape)
{
    shape->rank = 0;
    if (!bytes_drop_token(text, "("))
        return false;
    while (!bytes_drop_token(text, ")")) {
        size_t dim = 0;
        if (!text->size || !is_digit(text->data[0]))
            return false;
        while (text->size && is_digit(text->data[0]) && dim <= MAX_VALUES)
            dim = dim * 10 + (size_t)(bytes_take(text, 1).data[0] - '0');
        bytes_drop_token(text, "L");
        if (!shape_add(shape, dim))
            return false;
        if (!bytes_drop_token(text, ","))
            return bytes_drop_token(text, ")");
    }
    return true;
}

static bool read_dtype(struct error *error, struct bytes descr, struct beginning *beginning)
{
    struct bytes code = descr;
    bool big_endian = code.size && code.data[0] == '>';
    if (code.size && is_one_of(code.data[0], "<>|="))
        bytes_take(&code, 1);
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const struct dtype_traits *type = &dtypes[dtype];
        if (code.size == 2 && type->kind && type->kind == code.data[0] &&
            (int)type->bits / 8 == code.data[1] - '0') {
            beginning->dtype = dtype;
            beginning->big_endian = big_endian && type->bits > 8;
            return true;
        }
    }
    return fail(error, MALFORMED_BODY,
                "the npy dtype %s is not supported; save floats or integers of up to 64 bits",
                quoted(descr).text);
}

enum { DESCR = 1, SHAPE = 2, ORDER = 4, ALL_ENTRIES = 7 };

static bool read_entry(struct reader *reader, struct bytes *text, struct beginning *beginning,
                       unsigned *seen)
{
    struct bytes key, descr;
    if (!take_string(text, &key))
        return false;
    if (!bytes_drop_token(text, ":"))
        return false;
    unsigned entry = 0;
    if (bytes_is(key, "descr"))
        entry = DESCR;
    else if (bytes_is(key, "shape"))
        entry = SHAPE;
    else if (bytes_is(key, "fortran_order"))
        entry = ORDER;
    if (!entry || *seen & entry)
        return false;
    *seen |= entry;
    if (entry == DESCR) /* a list is a structured dtype, which read_dtype() names and refuses */
        return read_dtype(reader->decoding.account->error,
                          take_string(text, &descr) ? descr : *text, beginning);
    if (entry == SHAPE)
        return take_shape(text, &reader->shape);
    beginning->column_major = bytes_drop_token(text, "True");
    return beginning->column_major || bytes_drop_token(text, "False");
}

/* On failure, `text` is left at the fault. */
static bool read_dict(struct reader *reader, struct bytes *text, struct beginning *beginning)
{
    if (!bytes_drop_token(text, "{"))
        return false;
    unsigned seen = 0;
    while (seen != ALL_ENTRIES) {
        if (!read_entry(reader, text, beginning, &seen))
            return false;
        bool has_comma = bytes_drop_token(text, ",");
        if (!has_comma && seen != ALL_ENTRIES)
            return false;
    }
    if (!bytes_drop_token(text, "}"))
        return false;
    return !text->size;
}

static bool read_header(struct reader *reader, struct bytes header)
{
    struct beginning beginning = {.typing = TYPED_BY_CLIENT, .shape = &reader->shape};
    struct bytes text = header;
    if (!read_dict(reader, &text, &beginning))
        return fail(
            reader->decoding.account->error, MALFORMED_BODY,
            "the npy header is wrong near %s; it must be a dict of descr, fortran_order and "
            "a shape of up to %d dimensions",
            quoted(text.size ? text : header).text, MAX_RANK);
    reader->in_values = true;
    reader->bytes_left = dtype_bytes(beginning.dtype, shape_count(&reader->shape, 0));
    return reader->decoding.sink->begin(reader->decoding.sink, &beginning);
}

/* Reads what the head's bytes so far allow, and says how many it needs in all. */
static bool read_head(struct reader *reader, size_t *needed)
{
    struct bytes head = buffer_bytes(&reader->head);
    *needed = VERSION_END;
    if (head.size < *needed)
        return true;
    if (!recognises(head))
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the body does not start like an npy file; send what numpy.save writes");
    int version = (unsigned char)head.data[SIGNATURE_BYTES];
    if (version < 1 || version > 3)
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "npy version %d is not 1, 2 or 3", version);
    size_t length_bytes = version == 1 ? 2 : 4, length = 0;
    *needed += length_bytes;
    if (head.size < *needed)
        return true;
    memcpy(&length, head.data + VERSION_END, length_bytes);
    if (length > MAX_HEADER_BYTES)
        return fail(reader->decoding.account->error, TOO_LARGE,
                    "the npy header has %zu bytes; the limit is %d", length, MAX_HEADER_BYTES);
    bytes_take(&head, *needed);
    *needed += length;
    if (head.size < length)
        return true;
    return read_header(reader, head);
}

static bool decode_feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    while (!reader->in_values) {
        size_t needed;
        if (!read_head(reader, &needed))
            return false;
        if (!reader->in_values && !bytes.size)
            return true;
        if (!buffer_append(decoding->account, &reader->head,
                           bytes_take(&bytes, needed - reader->head.size)))
            return false;
    }
    struct bytes values = bytes_take(&bytes, reader->bytes_left);
    reader->bytes_left -= values.size;
    if (!decoding->sink->write(decoding->sink, values))
        return false;
    if (bytes.size)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the npy file goes on after the values of its shape %s; send one array",
                    shape_text(&reader->shape).text);
    return true;
}

static bool decode_end(struct decoding *decoding)
{
    const struct reader *reader = (const struct reader *)decoding;
    if (!reader->in_values)
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the npy file is cut off in its header; with curl, use --data-binary, not -d");
    if (reader->bytes_left)
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the npy file is cut off: its shape %s needs %zu more bytes",
                    shape_text(&reader->shape).text, reader->bytes_left);
    return decoding->sink->end(decoding->sink, NULL);
}

static bool encode(struct reply *reply, const struct result *result)
{
    enum { CAPACITY = 4 * HEADER_ALIGNMENT, DICT_START = VERSION_END + 2 };
    struct binary_tensor output = member_as_binary(result_begin(result));
    const struct dtype_traits *type = &dtypes[output.dtype];
    if (!type->kind)
        return fail(reply->account->error, NOT_ACCEPTABLE,
                    "npy has no type for %s; ask for format=safetensors or raw", type->name);
    char *head = buffer_extend(reply->account, &reply->state, CAPACITY);
    if (!head)
        return false;
    struct writer writer = writer_on(head, CAPACITY);
    write_bytes(&writer, (struct bytes){SIGNATURE "\1\0\0\0", DICT_START});
    write_text(&writer, type->bits == 8 ? "{'descr': '|" : "{'descr': '<");
    write_text(&writer, (char[]){type->kind, (char)('0' + type->bits / 8), 0});
    write_text(&writer, "', 'fortran_order': False, 'shape': (");
    write_dims(&writer, &output.shape);
    write_text(&writer, output.shape.rank == 1 ? ",)}" : ")}");
    while ((writer.size + 1) % HEADER_ALIGNMENT)
        write_text(&writer, " ");
    write_text(&writer, "\n");
    head[VERSION_END] = (char)(writer.size - DICT_START);
    if (!reply_add_piece(reply, (struct bytes){head, writer.size}))
        return false;
    return reply_add_bare_output(reply, result);
}

const struct format npy_format = {
    .name = format_names[FORMAT_NPY],
    .media_type = "application/x-npy",
    .is_bare = true,
    .states_dtype = true,
    .recognises = recognises,
    .decoder = &(const struct decoder){sizeof(struct reader), decode_feed, decode_end},
    .encoder = &(const struct encoder){.open = encode},
};
