#include "api/params/spelling.h"

#include <math.h>

#include "api/base/decimal.h"
#include "api/base/shape.h"

bool is_no_value(enum param id, struct bytes text)
{
    text = bytes_trim(text);
    if (param_specs[id].kind == KIND_TEXT && text.size == 4) /* a tensor may be named none */
        return !memcmp(text.data, "null", 4) || !memcmp(text.data, "None", 4);
    return !text.size || bytes_is(text, "null") || bytes_is(text, "None");
}

/* The text between a pair of these marks, or all of it if they do not enclose it. */
static struct bytes inside(struct bytes text, char open, char close)
{
    if (text.size >= 2 && text.data[0] == open && text.data[text.size - 1] == close)
        return bytes_trim((struct bytes){text.data + 1, text.size - 2});
    return text;
}

static bool parse_number(struct bytes text, double *number)
{
    text = inside(bytes_trim(text), '"', '"');
    if (text.size > 1 && text.data[1] != '-')
        bytes_drop_prefix(&text, "+");
    char mended[64];
    const char *space = memchr(text.data, ' ', text.size);
    if (space && text.size <= sizeof mended) { /* 1e+3, after URL decoding */
        memcpy(mended, text.data, text.size);
        mended[space - text.data] = '+';
        text.data = mended;
    }
    const char *end = text.data + text.size;
    return text.size && parse_double(text.data, end, number) == end;
}

static bool refuse(struct error *error, const struct param_spec *spec, struct bytes text,
                   const char *wanted, const char *detail)
{
    return fail_on(error, INVALID_PARAMETER, spec->name, "%s is %s; it must be %s%s", spec->name,
                   quoted(text).text, wanted, detail);
}

/* Other libraries' names for our types, beside those that just lack the q. */
static const char *const type_aliases[][2] = {
    {"float8e4m3fn", "float8_e4m3fn"},     {"f8_e4m3", "float8_e4m3fn"},
    {"float8e5m2", "float8_e5m2"},         {"f8_e5m2", "float8_e5m2"},
    {"float4e2m1", "float4_e2m1fn"},       {"float4_e2m1", "float4_e2m1fn"},
    {"float4_e2m1fn_x2", "float4_e2m1fn"}, {"quint4x2", "quint4"},
};

static struct bytes plain_type_name(struct bytes word)
{
    static const char *const libraries[] = {"tf.dtypes.", "tf.",    "np.",
                                            "numpy.",     "torch.", "jnp.",
                                            "ml_dtypes.", "onnx.",  "TensorProto."};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        bytes_drop_prefix(&word, libraries[i]);
    for (size_t i = 0; i < COUNT_OF(type_aliases); i++)
        if (bytes_is(word, type_aliases[i][0]))
            return bytes_of(type_aliases[i][1]);
    return word;
}

static bool parse_keyword(struct error *error, const struct param_spec *spec, struct bytes text,
                          double *number)
{
    bool is_code_type = spec == &param_specs[P_T];
    struct bytes word =
        is_code_type || spec == &param_specs[P_INPUT_DTYPE] ? plain_type_name(text) : text;
    for (size_t index = 0; spec->choice(index); index++) {
        const char *choice = spec->choice(index);
        *number = (double)index;
        if (*choice &&
            (bytes_is(word, choice) || (is_code_type && bytes_is(word, dtypes[index].name))))
            return true;
    }
    refuse(error, spec, text, "one of ", choices_of(spec).text);
    if (is_code_type && (bytes_is(word, "float8") || bytes_is(word, "fp8")))
        error_append(error,
                     ". FP8 alone is ambiguous; for weights, float8_e4m3fn is the usual one");
    return false;
}

static bool parse_boolean(struct error *error, const struct param_spec *spec, struct bytes text,
                          double *number)
{
    *number = bytes_is(text, "true");
    if (*number == 1 || bytes_is(text, "false"))
        return true;
    if (parse_number(text, number) && (*number == 0 || *number == 1))
        return true;
    return refuse(error, spec, text, "true or false", "");
}

static bool parse_bounded(struct error *error, const struct param_spec *spec, struct bytes text,
                          double *number)
{
    bool whole = spec->kind == KIND_INTEGER, is_axis = spec == &param_specs[P_AXIS];
    if (is_axis && (bytes_is(text, AXIS_ROWS_NAME) || bytes_is(text, "row"))) {
        *number = AXIS_ROWS;
        return true;
    }
    if (parse_number(text, number) && *number >= spec->lowest && *number <= spec->highest &&
        (!whole || *number == rint(*number)))
        return true;
    return fail_on(error, INVALID_PARAMETER, spec->name,
                   "%s is %s; it must be a %s from %s to %s%s", spec->name, quoted(text).text,
                   whole ? "whole number" : "number", spelt(spec->lowest).text,
                   spelt(spec->highest).text, is_axis ? ", or " AXIS_ROWS_NAME : "");
}

static bool append_item(struct account *account, const struct param_spec *spec, struct bytes text,
                        struct bytes item, struct buffer *list)
{
    double number;
    bool is_number = parse_number(item, &number);
    if (spec->kind == KIND_PER_SLICE) {
        if (!is_number)
            return refuse(account->error, spec, text, "a number, or a list like 0.5,2", "");
        float value = (float)number;
        return buffer_append(account, list, (struct bytes){(const char *)&value, sizeof value});
    }
    if (!is_number || number != rint(number) || number < -1 || number > (double)MAX_VALUES)
        return refuse(account->error, spec, text, "a list of sizes like 2,3; one may be -1", "");
    size_t dim = number < 0 ? UNKNOWN_DIM : (size_t)number;
    return buffer_append(account, list, (struct bytes){(const char *)&dim, sizeof dim});
}

static bool separates(const struct param_spec *spec, char c)
{
    return c == ',' || (spec->kind == KIND_SHAPE && (c == 'x' || c == 'X'));
}

static bool parse_list(struct account *account, const struct param_spec *spec, struct bytes text,
                       struct buffer *list)
{
    struct bytes rest = inside(inside(text, '[', ']'), '(', ')');
    while (rest.size) {
        size_t length = 0;
        while (length < rest.size && !separates(spec, rest.data[length]))
            length++;
        if (!append_item(account, spec, text, bytes_take(&rest, length), list))
            return false;
        if (rest.size == 1 && rest.data[0] != ',') /* only a comma may trail, as in (3,) */
            return append_item(account, spec, text, rest, list);
        bytes_take(&rest, 1);
    }
    return true;
}

static bool parse_text(struct account *account, const struct param_spec *spec, struct bytes text,
                       struct buffer *list)
{
    if (text.size > MAX_TEXT_BYTES || !is_utf8(text) || memchr(text.data, '\0', text.size))
        return refuse(account->error, spec, text, "UTF-8 text of up to 256 bytes, with no NUL", "");
    if (!buffer_append(account, list, text))
        return false;
    if (spec->kind != KIND_TEXTS)
        return true;
    return buffer_extend_zeroed(account, list, 1);
}

bool parse_param(struct account *account, enum param id, struct bytes text, double *number,
                 struct buffer *list)
{
    const struct param_spec *spec = &param_specs[id];
    /* Spaces count in the names that a client chooses. */
    if (id != P_NAME && id != P_TENSOR && spec->kind != KIND_TEXTS)
        text = bytes_trim(text);
    switch (spec->kind) {
    case KIND_KEYWORD:
        return parse_keyword(account->error, spec, text, number);
    case KIND_BOOLEAN:
        return parse_boolean(account->error, spec, text, number);
    case KIND_INTEGER:
    case KIND_NUMBER:
        return parse_bounded(account->error, spec, text, number);
    case KIND_PER_SLICE:
    case KIND_SHAPE:
        return parse_list(account, spec, text, list);
    default:
        return parse_text(account, spec, text, list);
    }
}
