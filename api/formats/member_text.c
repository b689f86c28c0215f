#include "api/formats/member_text.h"

#include <math.h>

#include "api/base/decimal.h"

void write_spelling(struct writer *writer, const struct member *member)
{
    char digits[DECIMAL_BYTES];
    if (member->kind == MEMBER_TEXT)
        write_bytes(writer, member->text);
    else if (member->kind == MEMBER_SHAPE)
        write_dims(writer, member->shape);
    else if (member->kind == MEMBER_INTEGER)
        write_integer(writer, member->integer);
    else if (member->kind == MEMBER_NUMBER && !is_null(member))
        write_bytes(writer, (struct bytes){
                                digits, (size_t)(print_double(digits, member->number) - digits)});
    else if (is_null(member))
        write_text(writer, "null");
    else
        write_text(writer, member->integer ? "true" : "false");
}

void write_attribute(struct writer *writer, const struct member *member)
{
    if (member->kind == MEMBER_TEXT)
        write_json_string(writer, member->text);
    else if (member->kind == MEMBER_SHAPE)
        write_text(writer, shape_text(member->shape).text);
    else
        write_spelling(writer, member);
}

static char *print_figure(char *out, double value)
{
    return isfinite(value) ? print_double(out, value) : stpcpy(out, "null");
}

#define DEFINE_PRINTER(name, c_type, print)                                    \
    static char *name(char *out, const void *data, size_t first, size_t count) \
    {                                                                          \
        for (size_t i = first; i < first + count; i++) {                       \
            out = print(out, ((const c_type *)data)[i]);                       \
            *out++ = ',';                                                      \
        }                                                                      \
        return out;                                                            \
    }
DEFINE_PRINTER(print_int16s, int16_t, print_integer)
DEFINE_PRINTER(print_uint16s, uint16_t, print_integer)
DEFINE_PRINTER(print_int32s, int32_t, print_integer)
DEFINE_PRINTER(print_int64s, int64_t, print_integer)
DEFINE_PRINTER(print_floats, float, print_float)
DEFINE_PRINTER(print_figures, double, print_figure)

static char *print_packed(char *out, const struct member *tensor, size_t first, size_t count)
{
    int sign = tensor->dtype == DTYPE_INT4 ? 8 : 0;
    for (size_t i = first; i < first + count; i++) {
        int code = ((const uint8_t *)tensor->data)[i / 2] >> i % 2 * 4 & 0x0f;
        out = print_integer(out, (code ^ sign) - sign);
        *out++ = ',';
    }
    return out;
}

char *print_values(char *out, const struct member *tensor, size_t first, size_t count)
{
    static char *(*const printers[DTYPE_COUNT])(char *, const void *, size_t, size_t) = {
        [DTYPE_INT16] = print_int16s,   [DTYPE_UINT16] = print_uint16s,
        [DTYPE_INT32] = print_int32s,   [DTYPE_INT64] = print_int64s,
        [DTYPE_FLOAT32] = print_floats, [DTYPE_FLOAT64] = print_figures,
    };
    if (is_packed(tensor->dtype))
        return print_packed(out, tensor, first, count);
    if (dtypes[tensor->dtype].bits == 8)
        return print_bytes(out, (const uint8_t *)tensor->data + first, count,
                           tensor->dtype == DTYPE_INT8);
    assert(printers[tensor->dtype]);
    return printers[tensor->dtype](out, tensor->data, first, count);
}
