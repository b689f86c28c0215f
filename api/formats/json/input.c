#include "api/formats/json/input.h"

#include <ctype.h>

enum { GROUPS_AT_ONCE = 4096 };

static bool begin(struct json_input *input, bool has_strings)
{
    const struct decoding *decoding = input->decoding;
    if (input->has_begun) {
        if (has_strings != input->has_strings)
            return fail(decoding->account->error, MALFORMED_BODY,
                        "some rows are lists of numbers and others strings; send one kind");
        return true;
    }
    input->has_begun = true;
    input->has_strings = has_strings;
    struct beginning beginning = {
        has_strings ? UNTYPED : TYPED_BY_DECODER, json_input_rules(input).dtype,
        .params_may_follow = input->params_may_follow, .shape_follows = true};
    return decoding->sink->begin(decoding->sink, &beginning);
}

static bool take_numbers(void *context, struct bytes numbers)
{
    struct json_input *input = context;
    if (!begin(input, false))
        return false;
    return input->decoding->sink->write(input->decoding->sink, numbers);
}

/* Encoders escape /, + and =, and some break their lines. Any other escape stays. */
static bool unescape(struct json_input *input, struct bytes *text)
{
    static const char *const escapes[][2] = {{"\\/", "/"},     {"\\u002f", "/"}, {"\\u002b", "+"},
                                             {"\\u003d", "="}, {"\\n", ""},      {"\\r", ""},
                                             {"\\", "\\"}};
    if (!memchr(text->data, '\\', text->size))
        return true;
    if (!buffer_reserve(input->decoding->account, &input->unescaped, text->size))
        return false;
    char *out = input->unescaped.data;
    for (struct bytes rest = *text; rest.size;) {
        const char *escape = memchr(rest.data, '\\', rest.size);
        struct bytes plain = bytes_take(&rest, escape ? (size_t)(escape - rest.data) : rest.size);
        out = mempcpy(out, plain.data, plain.size);
        if (!escape)
            break;
        for (size_t i = 0; i < COUNT_OF(escapes); i++) {
            if (bytes_drop_prefix(&rest, escapes[i][0])) {
                out = mempcpy(out, escapes[i][1], strlen(escapes[i][1]));
                break;
            }
        }
    }
    *text = (struct bytes){input->unescaped.data, (size_t)(out - input->unescaped.data)};
    return true;
}

/* Whether a string holds numbers, as pgvector prints them. Digits alone are valid base64 too. */
static bool is_quoted_numbers(struct bytes text)
{
    size_t digits = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) && !is_one_of(text.data[i], "+-.eE,[]{}() "))
            return bytes_is(text, "NaN") || bytes_is(text, "Infinity");
        digits += is_digit(text.data[i]);
    }
    return digits;
}

static bool refuse_row(const struct json_input *input, struct bytes text, const char *problem)
{
    return fail(input->decoding->account->error, MALFORMED_BODY,
                "row %zu of the input is the string '\"%.*s\"', which %s", input->rows,
                (int)min_size(text.size, 40), text.data, problem);
}

static struct magnitudes count_magnitudes(const uint8_t *bytes, size_t size)
{
    enum { MOST_VALUES = 64 };
    struct magnitudes magnitudes = {.count = min_size(size / sizeof(float), MOST_VALUES)};
    for (size_t i = 0; i < magnitudes.count; i++) {
        float value;
        memcpy(&value, bytes + i * sizeof value, sizeof value);
        magnitudes.tiny += value != 0 && fabsf(value) < 0x1p-40f;
        magnitudes.huge += isfinite(value) && fabsf(value) > 0x1p40f;
    }
    return magnitudes;
}

/*
 * Bytes of another type, read as float32, have exponents at random. Since a real tensor may be very
 * small or very large, it takes two of three signs to refuse one.
 */
static bool check_is_float32(const struct json_input *input)
{
    const struct params *params = input->decoding->params;
    struct magnitudes seen = input->first_floats;
    bool has_both_extremes = seen.tiny && seen.huge;
    bool is_embedding = param_get(params, P_INPUT_PATH);
    bool is_type_assumed = !param_get(params, P_INPUT_DTYPE);
    if (params->reads_replies || param_choice(params, P_INPUT_DTYPE) != DTYPE_FLOAT32 ||
        4 * (seen.tiny + seen.huge) <= seen.count ||
        has_both_extremes + is_embedding + is_type_assumed < 2)
        return true;
    return fail_on(params->account->error, MALFORMED_BODY, "input_dtype",
                   "read as float32, the base64 gives values below 1e-12 or above 1e12, which no "
                   "embedding has. If it holds int8 or bits, it is quantized already: ask the "
                   "service for floats. If it holds another kind of float, give input_dtype");
}

static bool write_base64(struct json_input *input, struct bytes text, size_t *bytes)
{
    const struct decoding *decoding = input->decoding;
    uint8_t out[3 * GROUPS_AT_ONCE];
    struct bytes rest = text;
    for (int pads = 0; pads < 2 && rest.size && rest.data[rest.size - 1] == '='; pads++)
        rest.size--;
    *bytes = rest.size * 3 / 4;
    if (rest.size % 4 == 1)
        return refuse_row(input, text, "is not base64");
    while (rest.size) {
        struct bytes part = bytes_take(&rest, 4 * (size_t)GROUPS_AT_ONCE);
        char last[] = "AAAA";
        size_t groups = part.size / 4;
        memcpy(last, part.data + 4 * groups, part.size % 4);
        if (!decoding->kernels->decode_base64(part.data, out, groups))
            return refuse_row(input, text, "is not base64");
        if (part.size % 4 && !decoding->kernels->decode_base64(last, out + 3 * groups, 1))
            return refuse_row(input, text, "is not base64");
        if (!input->rows && !input->first_floats.count) {
            input->first_floats = count_magnitudes(out, part.size * 3 / 4);
            if (!input->params_may_follow && !check_is_float32(input))
                return false;
        }
        if (!decoding->sink->write(decoding->sink,
                                   (struct bytes){(const char *)out, part.size * 3 / 4}))
            return false;
    }
    return true;
}

static bool write_hex(const struct json_input *input, struct bytes text, size_t *bytes)
{
    char out[GROUPS_AT_ONCE];
    *bytes = text.size / 2;
    for (struct bytes rest = text; rest.size;) {
        struct bytes part = bytes_take(&rest, 2 * sizeof out);
        for (size_t i = 0; i < part.size; i += 2) {
            if (i + 1 == part.size || !isxdigit((unsigned char)part.data[i]) ||
                !isxdigit((unsigned char)part.data[i + 1]))
                return refuse_row(input, text, "is not hex");
            out[i / 2] = (char)(hex_value(part.data[i]) << 4 | hex_value(part.data[i + 1]));
        }
        if (!input->decoding->sink->write(input->decoding->sink,
                                          (struct bytes){out, part.size / 2}))
            return false;
    }
    return true;
}

static bool write_row(struct json_input *input, struct bytes text)
{
    const struct params *params = input->decoding->params;
    /* To all but dequantize, `encoding` is that of the reply. */
    size_t encoding = params->reads_replies ? param_choice(params, P_ENCODING) : ENCODING_NONE;
    if (!unescape(input, &text))
        return false;
    if (!encoding && is_quoted_numbers(text))
        return refuse_row(input, text,
                          "is numbers in quotes and not base64; send the numbers themselves, as "
                          "jq's fromjson gives them");
    if (params->reads_replies && encoding != ENCODING_BASE64 && encoding != ENCODING_HEX)
        return fail_on(params->account->error, MISSING_PARAMETER, "encoding",
                       "the codes are strings, so encoding is required: base64 or hex");
    size_t bytes;
    bool was_written = encoding == ENCODING_HEX ? write_hex(input, text, &bytes)
                                                : write_base64(input, text, &bytes);
    if (!was_written)
        return false;
    if (input->rows++ && bytes != input->row_bytes)
        return fail(params->account->error, SHAPE_MISMATCH,
                    "row %zu of the input holds %zu bytes, but those before it hold %zu",
                    input->rows - 1, bytes, input->row_bytes);
    input->row_bytes = bytes;
    return true;
}

static bool take_string(void *context, struct bytes text)
{
    struct json_input *input = context;
    struct account *account = input->decoding->account;
    if (!begin(input, true))
        return false;
    if (input->params_may_follow && input->decoding->params->reads_replies) {
        if (!buffer_append(account, &input->held, text))
            return false;
        return buffer_append(account, &input->held, bytes_of("\""));
    }
    return write_row(input, text);
}

struct scanner_rules json_input_rules(struct json_input *input)
{
    const struct decoding *decoding = input->decoding;
    return (struct scanner_rules){decoding->account,
                                  decoding->kernels,
                                  "input",
                                  decoding->params->reads_replies ? DTYPE_FLOAT64 : DTYPE_FLOAT32,
                                  (decoding->params->accepted & BIT(P_NON_FINITE)) != 0,
                                  take_numbers,
                                  take_string,
                                  input};
}

size_t json_input_width(const struct json_input *input, const struct number_scanner *scanner)
{
    if (scanner->has_strings)
        return input->rows ? input->row_bytes : UNKNOWN_DIM;
    return scanner->shape.rank ? scanner->shape.dims[scanner->shape.rank - 1] : UNKNOWN_DIM;
}

bool json_input_end(struct json_input *input, struct shape shape, struct ids ids, size_t first_null)
{
    const struct decoding *decoding = input->decoding;
    if (!begin(input, input->has_strings))
        return false;
    struct bytes held = buffer_bytes(&input->held);
    while (held.size)
        if (!write_row(input, bytes_split(&held, '"')))
            return false;
    if (!check_is_float32(input))
        return false;
    buffer_free(decoding->account, &input->held);
    buffer_free(decoding->account, &input->unescaped);
    if (input->has_strings && !shape_add(&shape, input->row_bytes))
        return fail(decoding->account->error, MALFORMED_BODY, "input is nested more than %d deep",
                    MAX_RANK);
    return decoding->sink->end(decoding->sink, &(struct ending){&shape, ids, first_null});
}
