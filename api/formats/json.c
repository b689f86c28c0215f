/* The format's table row, and its writer, which prints a piece at a time as the client reads. */
#include "api/base/decimal.h"
#include "api/formats/json_read.h"
#include "api/formats/member_text.h"
#include "api/tensor/tensor.h"

/* Raw floats may start with a bracket too, so the bytes up to a first string must be ASCII text. */
static enum likeness recognises(struct bytes prefix)
{
    enum { TELLING_BYTES = 16 }; /* after these, a stray byte is the reader's to name */
    prefix = bytes_take(&prefix, TELLING_BYTES);
    bytes_drop_prefix(&prefix, UTF8_BOM);
    struct bytes text = bytes_trim(prefix);
    if (!text.size)
        return prefix.size ? STARTS_ALIKE : UNLIKE;
    if (bytes_drop_prefix(&text, "{\"output\"") || bytes_drop_prefix(&text, "{\"input\""))
        return HAS_ITS_HEADER;
    for (size_t i = 0; i < text.size && text.data[i] != '"'; i++)
        if (!is_space(text.data[i]) && (text.data[i] < ' ' || text.data[i] > '~'))
            return UNLIKE;
    return text.data[0] == '{' || text.data[0] == '[' ? STARTS_ALIKE : UNLIKE;
}

enum {
    SMALL_PIECE = 15 << 10,
    LARGE_PIECE = 63 << 10,
    ITEM_BYTES =
        ATTRIBUTE_BYTES + 128, /* room for a member's name with its value, or with a row's start */
};

struct printer {
    const struct member *member, *end;
    bool in_tensor, needs_comma;
    struct shape lists; /* the tensor's shape up to its first 0 */
    bool is_empty;      /* its entries are empty lists */
    size_t printed, at[MAX_RANK];
    size_t capacity;
    char piece[];
};

static void begin_tensor(struct printer *printer, const struct member *tensor)
{
    struct shape shape = tensor->shape ? *tensor->shape : (struct shape){0};
    if (tensor->is_flat)
        shape = (struct shape){1, {member_count(tensor)}};
    printer->lists = shape;
    for (printer->lists.rank = 0;
         printer->lists.rank < shape.rank && shape.dims[printer->lists.rank];)
        printer->at[printer->lists.rank++] = 0;
    printer->is_empty = printer->lists.rank < shape.rank;
    printer->printed = 0;
    printer->in_tensor = true;
}

/* Prints what fits of the present row, with the brackets around it. */
static char *print_row(struct printer *printer, const struct member *tensor, char *out, size_t room)
{
    size_t rank = printer->lists.rank, count = 1;
    const size_t *dims = printer->lists.dims;
    for (size_t d = rank; d && !printer->at[d - 1]; d--)
        *out++ = '[';
    if (rank)
        count = min_size(dims[rank - 1] - printer->at[rank - 1],
                         (room - 3 * (size_t)MAX_RANK) / DECIMAL_BYTES);
    if (printer->is_empty)
        for (size_t i = 0; i < count; i++)
            out = stpcpy(out, "[],");
    else
        out = print_values(out, tensor, printer->printed, count);
    printer->printed += count;

    out--; /* over the last comma */
    size_t d = rank;
    for (; d && (printer->at[d - 1] += count) == dims[d - 1]; d--, count = 1) {
        printer->at[d - 1] = 0;
        *out++ = ']';
    }
    printer->in_tensor = d > 0;
    if (printer->in_tensor)
        *out++ = ',';
    return out;
}

static void begin_member(struct printer *printer, const struct member *member,
                         struct writer *writer)
{
    if (member->kind == MEMBER_HEADER)
        return;
    if (member->kind != MEMBER_CLOSE) {
        write_text(writer, printer->needs_comma ? ",\"" : "{\"");
        write_text(writer, member->name);
        write_text(writer, "\":");
    }
    printer->needs_comma = member->kind != MEMBER_OPEN;
    if (member->kind == MEMBER_TENSOR)
        begin_tensor(printer, member);
    else if (member->kind == MEMBER_CLOSE)
        write_text(writer, "}");
    else if (member->kind != MEMBER_OPEN)
        write_attribute(writer, member);
}

static struct bytes encode_next(struct reply *reply)
{
    struct printer *printer = (struct printer *)reply->state.data;
    struct writer writer = writer_on(printer->piece, printer->capacity);
    while (printer->member < printer->end && writer.capacity - writer.size >= ITEM_BYTES) {
        const struct member *member = printer->member;
        if (printer->in_tensor)
            writer.size = (size_t)(print_row(printer, member, writer.data + writer.size,
                                             writer.capacity - writer.size) -
                                   writer.data);
        else
            begin_member(printer, member, &writer);
        if (!printer->in_tensor && ++printer->member == printer->end)
            write_text(&writer, "}\n");
    }
    return (struct bytes){writer.data, writer.size};
}

/* The lists within the outermost one that an empty tensor is written as. */
static size_t empty_lists(const struct shape *shape)
{
    size_t lists = 0;
    for (size_t d = 0, at_depth = 1; d < shape->rank; d++)
        lists += at_depth *= shape->dims[d];
    return lists;
}

static bool encode_open(struct reply *reply, const struct result *result)
{
    if (result_begin(result)->kind == MEMBER_DOCUMENT)
        return reply_add_piece(reply, result_begin(result)->text);
    size_t bytes = 0;
    for (const struct member *member = result_begin(result); member < result_end(result);
         member++) {
        if (member->kind != MEMBER_TENSOR)
            continue;
        bytes += member_bytes(member).size;
        if (!member_count(member) && !member->is_flat &&
            empty_lists(member->shape) > MAX_EMPTY_PARTS)
            return fail(
                reply->account->error, TOO_LARGE,
                "an empty tensor of shape %s needs over %d lists in JSON; ask for another format",
                shape_text(member->shape).text, MAX_EMPTY_PARTS);
    }
    /* Text takes about five times the bytes. Only a reply of one piece gets a Content-Length. */
    size_t capacity = 5 * bytes + ITEM_BYTES < SMALL_PIECE ? SMALL_PIECE : LARGE_PIECE;
    struct printer *printer =
        buffer_extend(reply->account, &reply->state, sizeof *printer + capacity);
    if (!printer)
        return false;
    *printer = (struct printer){result_begin(result), result_end(result), .capacity = capacity};
    struct bytes first = encode_next(reply);
    reply->continues = printer->member < printer->end;
    return reply_add_piece(reply, first);
}

const struct format json_format = {
    .name = format_names[FORMAT_JSON],
    .media_type = "application/json",
    .recognises = recognises,
    .decoder = &json_decoder,
    .encoder = &(const struct encoder){encode_open, encode_next},
};
