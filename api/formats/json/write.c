#include "api/formats/json/write.h"

#include "api/base/json_lexer.h"
#include "api/formats/json/tensor.h"
#include "api/formats/member_text.h"

enum {
    SMALL_PIECE = 14 << 10,
    LARGE_PIECE = 63 << 10,
    /* Room for a member's name with its value, an id, or a part of a row. */
    ITEM_BYTES = ATTRIBUTE_BYTES + 128,
};
_Static_assert(ITEM_BYTES >= PART_BYTES + 8 && ITEM_BYTES >= LEXER_TEXT_BYTES + 32,
               "any item fits");

struct printer {
    void (*print_item)(struct printer *, struct writer *); /* null once all is printed */
    const struct kernels *kernels;
    const struct member *member, *end;
    bool needs_comma, in_ids, in_line;
    size_t row;       /* the next line's */
    struct bytes ids; /* those that are left */
    struct tensor_printer tensor;
    size_t capacity;
    char piece[];
};

/* It leaves room for the marks that end a reply. */
static void continue_tensor(struct printer *printer, struct writer *writer)
{
    writer->size = (size_t)(print_part(&printer->tensor, writer->data + writer->size,
                                       writer->capacity - writer->size - 8) -
                            writer->data);
}

static void continue_ids(struct printer *printer, struct writer *writer)
{
    write_bytes(writer, bytes_split(&printer->ids, '\n'));
    printer->in_ids = printer->ids.size;
    write_text(writer, printer->in_ids ? "," : "]");
}

static void begin_member(struct printer *printer, struct writer *writer)
{
    const struct member *member = printer->member;
    if (member->kind != MEMBER_CLOSE) {
        write_text(writer, printer->needs_comma ? ",\"" : "{\"");
        write_text(writer, member->name);
        write_text(writer, "\":");
    }
    printer->needs_comma = member->kind != MEMBER_OPEN;
    if (member->kind == MEMBER_TENSOR) {
        begin_tensor(&printer->tensor, printer->kernels, member);
    } else if (member->kind == MEMBER_IDS) {
        write_text(writer, "[");
        printer->ids = member->text;
        printer->in_ids = true;
    } else if (member->kind == MEMBER_CLOSE) {
        write_text(writer, "}");
    } else if (member->kind != MEMBER_OPEN) {
        write_attribute(writer, member);
    }
}

static void print_object_item(struct printer *printer, struct writer *writer)
{
    if (printer->tensor.is_busy)
        continue_tensor(printer, writer);
    else if (printer->in_ids)
        continue_ids(printer, writer);
    else
        begin_member(printer, writer);
    if (printer->tensor.is_busy || printer->in_ids)
        return;
    printer->member++;
    if (printer->member == printer->end) {
        write_text(writer, "}\n");
        printer->print_item = NULL;
    }
}

static void end_line(const struct printer *printer, struct writer *writer)
{
    for (const struct member *member = printer->member; member < printer->end; member++) {
        if (!member->in_lines)
            continue;
        write_text(writer, ",\"");
        write_text(writer, member->name);
        write_text(writer, "\":");
        if (member->kind == MEMBER_TENSOR) {
            char *digits = writer->data + writer->size;
            char *comma = print_values(digits, member, printer->row - 1, 1) - 1;
            writer->size += (size_t)(comma - digits);
        } else {
            write_attribute(writer, member);
        }
    }
    write_text(writer, "}\n");
}

static void print_line_item(struct printer *printer, struct writer *writer)
{
    const struct member *output = printer->member;
    if (printer->tensor.is_busy) {
        continue_tensor(printer, writer);
    } else if (printer->in_line) {
        end_line(printer, writer);
        printer->in_line = false;
    } else if (printer->row == shape_rows(output->shape)) {
        printer->print_item = NULL;
    } else {
        if (output->rows->ids.are_given) {
            write_text(writer, "{\"id\":");
            write_bytes(writer, bytes_split(&printer->ids, '\n'));
        }
        write_text(writer, output->rows->ids.are_given ? ",\"output\":" : "{\"output\":");
        begin_row(&printer->tensor, printer->kernels, output, printer->row++);
        printer->in_line = true;
    }
}

static struct bytes encode_next(struct reply *reply)
{
    struct printer *printer = BUFFER_ITEMS(&reply->state, struct printer);
    struct writer writer = writer_on(printer->piece, printer->capacity);
    while (printer->print_item && writer.capacity - writer.size >= ITEM_BYTES)
        printer->print_item(printer, &writer);
    return (struct bytes){writer.data, writer.size};
}

static bool open_printer(struct reply *reply, const struct result *result,
                         void (*print_item)(struct printer *, struct writer *))
{
    const struct member *first = result_begin(result);
    size_t bytes = 0;
    for (const struct member *member = first; member < result_end(result); member++) {
        if (member->kind == MEMBER_TENSOR && !check_printable(member, false, reply->account->error))
            return false;
        bytes += member->kind == MEMBER_TENSOR ? member_bytes(member).size : 0;
    }
    /* Text takes about five times the bytes. Only a reply of one piece gets a Content-Length. */
    size_t capacity = 5 * bytes + ITEM_BYTES < SMALL_PIECE ? SMALL_PIECE : LARGE_PIECE;
    struct printer *printer =
        buffer_extend(reply->account, &reply->state, sizeof *printer + capacity);
    if (!printer)
        return false;
    *printer = (struct printer){print_item, reply->kernels, first, result_end(result),
                                .capacity = capacity};
    if (first->rows)
        printer->ids = first->rows->ids.text;
    struct bytes piece = encode_next(reply);
    reply->continues = printer->print_item;
    return reply_add_piece(reply, piece);
}

static bool open_object(struct reply *reply, const struct result *result)
{
    if (result_begin(result)->kind == MEMBER_DOCUMENT)
        return reply_add_piece(reply, result_begin(result)->text);
    return open_printer(reply, result, print_object_item);
}

static bool open_lines(struct reply *reply, const struct result *result)
{
    if (!check_printable(result_begin(result), true, reply->account->error))
        return false;
    if (!open_printer(reply, result, print_line_item))
        return false;
    return reply_add_bare_headers(reply, result);
}

const struct encoder json_encoder = {open_object, encode_next};
const struct encoder json_lines_encoder = {open_lines, encode_next};
