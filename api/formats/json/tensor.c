#include "api/formats/json/tensor.h"

#include "api/base/decimal.h"
#include "api/formats/member_text.h"
#include "api/tensor/tensor.h"

static enum encoding encoding_of(const struct member *tensor)
{
    return tensor->rows ? tensor->rows->encoding : ENCODING_NONE;
}

/* The lists within the outermost one that an empty tensor is written as. */
static size_t empty_lists(const struct shape *shape)
{
    size_t lists = 0;
    size_t at_depth = 1;
    for (size_t d = 0; d < shape->rank; d++) {
        at_depth *= shape->dims[d];
        lists += at_depth;
    }
    return lists;
}

bool check_printable(const struct member *tensor, bool is_in_lines, struct error *error)
{
    const struct shape *shape = tensor->shape;
    bool is_one_list = tensor->is_flat && !is_in_lines;
    if (!member_count(tensor) && !is_one_list && empty_lists(shape) > MAX_EMPTY_PARTS)
        return fail(
            error, TOO_LARGE,
            "an empty tensor of shape %s needs over %d lists in JSON; ask for another format",
            shape_text(shape).text, MAX_EMPTY_PARTS);
    bool is_packed_in_strings = encoding_of(tensor) && is_packed(tensor->dtype);
    if (is_packed_in_strings && (is_in_lines || shape_rows(shape) > 1) && shape_width(shape) % 2)
        return fail_on(
            error, INVALID_PARAMETER, "encoding",
            "rows of %zu codes of 4 bits do not fill whole bytes, so none is a string of its own; "
            "leave out encoding",
            shape_width(shape));
    return true;
}

static void begin(struct tensor_printer *printer, const struct kernels *kernels,
                  const struct member *tensor, struct shape shape, size_t row)
{
    enum encoding encoding = encoding_of(tensor);
    if (encoding && !shape.rank)
        shape = (struct shape){1, {1}};
    size_t *width = &shape.dims[shape.rank ? shape.rank - 1 : 0];
    if (encoding)
        *width =
            encoding == ENCODING_BITS ? tensor->rows->bits : dtype_bytes(tensor->dtype, *width);
    printer->kernels = kernels;
    printer->tensor = tensor;
    printer->encoding = encoding;
    printer->lists = shape;
    size_t depth = 0;
    while (depth < shape.rank && shape.dims[depth])
        printer->at[depth++] = 0;
    printer->lists.rank = depth;
    printer->is_empty = printer->lists.rank < shape.rank;
    if (printer->is_empty && printer->lists.rank + 1 < shape.rank)
        printer->encoding = ENCODING_NONE; /* what is empty is a list of rows, not a row */
    printer->printed = row * *width;
    printer->is_busy = true;
}

void begin_tensor(struct tensor_printer *printer, const struct kernels *kernels,
                  const struct member *tensor)
{
    struct shape shape = {0};
    if (tensor->is_flat)
        shape = (struct shape){1, {member_count(tensor)}};
    else if (tensor->shape)
        shape = *tensor->shape;
    begin(printer, kernels, tensor, shape, 0);
}

void begin_row(struct tensor_printer *printer, const struct kernels *kernels,
               const struct member *tensor, size_t row)
{
    const struct shape *shape = tensor->shape;
    begin(printer, kernels, tensor,
          shape->rank ? (struct shape){1, {shape->dims[shape->rank - 1]}} : (struct shape){0}, row);
}

static char *print_base64(const struct kernels *kernels, char *out, const uint8_t *bytes,
                          size_t count)
{
    size_t groups = count / 3, rest = count % 3;
    uint8_t last[3] = {0};
    kernels->encode_base64(bytes, out, groups);
    out += 4 * groups;
    if (!rest)
        return out;
    kernels->encode_base64(memcpy(last, bytes + 3 * groups, rest), out, 1);
    return mempcpy(out + rest + 1, "==", 3 - rest);
}

static char *print_in_string(const struct tensor_printer *printer, char *out, size_t count)
{
    const uint8_t *bytes = printer->tensor->data;
    if (printer->encoding == ENCODING_BASE64)
        return print_base64(printer->kernels, out, bytes + printer->printed, count);
    if (printer->encoding == ENCODING_HEX) {
        for (size_t i = 2 * printer->printed; i < 2 * (printer->printed + count); i++)
            *out++ = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
        return out;
    }
    size_t bits = printer->tensor->rows->bits, first = printer->printed % bits;
    uint8_t flip = printer->tensor->dtype == DTYPE_INT8 ? 0x80 : 0; /* qint8 is the byte less 128 */
    bytes += printer->printed / bits * divide_up(bits, 8);
    for (size_t i = first; i < first + count; i++)
        *out++ = (char)('0' + ((bytes[i / 8] ^ flip) >> (7 - i % 8) & 1));
    return out;
}

/* How many entries surely fit in `room` characters. */
static size_t entries_that_fit(const struct tensor_printer *printer, bool in_string, size_t room)
{
    if (in_string)
        return room / 8 * 3; /* base64 may be cut only at multiples of three bytes */
    if (dtypes[printer->tensor->dtype].bits <= 8)
        return (room - DECIMAL_BYTES) / 5; /* as in "-128," */
    return room / DECIMAL_BYTES;
}

/* Outside a string, each entry gets a comma after it. */
static char *print_entries(const struct tensor_printer *printer, bool in_string, char *out,
                           size_t count)
{
    if (in_string)
        return print_in_string(printer, out, count);
    if (!printer->is_empty)
        return print_values(out, printer->tensor, printer->printed, count);
    for (size_t i = 0; i < count; i++)
        out = stpcpy(out, printer->encoding ? "\"\"," : "[],");
    return out;
}

char *print_part(struct tensor_printer *printer, char *out, size_t room)
{
    assert(printer->is_busy && room >= PART_BYTES);
    size_t rank = printer->lists.rank, count = 1;
    const size_t *dims = printer->lists.dims;
    bool in_string = printer->encoding && !printer->is_empty;
    size_t first_opened = rank;
    while (first_opened && !printer->at[first_opened - 1])
        first_opened--;
    for (size_t d = first_opened; d < rank; d++)
        *out++ = in_string && d + 1 == rank ? '"' : '[';
    room -= 3 * (size_t)MAX_RANK;
    if (rank)
        count = min_size(dims[rank - 1] - printer->at[rank - 1],
                         entries_that_fit(printer, in_string, room));
    out = print_entries(printer, in_string, out, count);
    printer->printed += count;

    if (!in_string)
        out--; /* drops the last comma */
    /* Closes each list that is now full, from the innermost out. */
    size_t d = rank;
    for (; d; d--) {
        printer->at[d - 1] += d == rank ? count : 1;
        if (printer->at[d - 1] != dims[d - 1])
            break;
        printer->at[d - 1] = 0;
        *out++ = in_string && d == rank ? '"' : ']';
    }
    printer->is_busy = d > 0;
    if (printer->is_busy && !(in_string && d == rank))
        *out++ = ',';
    return out;
}
