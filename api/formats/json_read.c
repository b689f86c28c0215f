/*
 * Walks the top-level object a member at a time. The input and per-slice lists go to the number
 * scanner; every other key and value is gathered and handed to cJSON.
 */
#include "api/formats/json_read.h"

#include "api/base/json_tree.h"
#include "api/formats/json_numbers.h"

enum place {
    START,
    KEY_OR_END,
    KEY,
    IN_KEY,
    COLON,
    BEFORE_VALUE,
    IN_VALUE,
    IN_NUMBERS,
    COMMA_OR_END,
    END
};

/* Beside the parameters, a member is the input, or one that we pass over. */
#define THE_INPUT PARAMS
#define IGNORED (PARAMS + 1)

struct reader {
    struct decoding decoding; /* its sink is null where there are only parameters */

    enum place place;
    size_t offset, structure_bytes, bom_bytes;
    bool is_object, has_input;
    enum param member;

    /* The key or value that is being gathered. */
    struct buffer text, arena;
    bool in_string, escaped;
    size_t depth;

    struct number_scanner scanner;
    struct buffer floats;
};

static bool take_input(void *context, const double *numbers, size_t count)
{
    struct reader *reader = context;
    return reader->decoding.sink->write(
        reader->decoding.sink, (struct bytes){(const char *)numbers, count * sizeof *numbers});
}

static bool take_floats(void *context, const double *numbers, size_t count)
{
    struct reader *reader = context;
    float *floats =
        buffer_extend(reader->decoding.account, &reader->floats, count * sizeof *floats);
    for (size_t i = 0; floats && i < count; i++)
        floats[i] = (float)numbers[i];
    return floats;
}

static bool begin_numbers(struct reader *reader)
{
    bool is_input = reader->member == THE_INPUT;
    reader->place = IN_NUMBERS;
    reader->scanner = (struct number_scanner){
        .account = reader->decoding.account,
        .name = is_input ? "input" : param_specs[reader->member].name,
        .takes_strings = !is_input,
        .takes_null = is_input && reader->decoding.params->accepted & BIT(P_NON_FINITE),
        .first_null = NO_INDEX,
        .take = is_input ? take_input : take_floats,
        .context = reader,
    };
    if (!is_input)
        return true;
    if (reader->has_input)
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the body has more than one input");
    reader->has_input = true;
    return reader->decoding.sink->begin(reader->decoding.sink,
                                        &(struct source){.typing = TYPED_BY_DECODER,
                                                         .dtype = DTYPE_FLOAT64,
                                                         .params_may_follow = reader->is_object,
                                                         .shape_follows = true});
}

static bool end_numbers(struct reader *reader)
{
    const struct shape *shape = &reader->scanner.shape;
    reader->place = reader->is_object ? COMMA_OR_END : END;
    if (reader->member == THE_INPUT)
        return reader->decoding.sink->end(reader->decoding.sink,
                                          &(struct ending){shape, reader->scanner.first_null});
    bool ok = params_set_floats(reader->decoding.params, reader->member, &reader->floats, shape);
    buffer_free(reader->decoding.account, &reader->floats);
    return ok;
}

static bool refuse_object(const struct reader *reader)
{
    bool is_input = reader->member == THE_INPUT;
    const char *name = is_input ? "input" : param_specs[reader->member].name;
    return fail_on(reader->decoding.account->error, is_input ? MALFORMED_BODY : INVALID_PARAMETER,
                   is_input ? NULL : name,
                   "%s is an object, where a list of numbers belongs; in JavaScript, pass a "
                   "Float32Array through Array.from before JSON.stringify",
                   name);
}

/* TensorFlow Serving says `instances` or `inputs`. */
static bool names_input(const struct reader *reader, struct bytes key)
{
    return bytes_is(key, "input") || bytes_is(key, "inputs") || bytes_is(key, "instances") ||
           (reader->decoding.params->reads_replies && bytes_is(key, "output"));
}

static bool end_key(struct reader *reader, struct bytes text)
{
    struct account *account = reader->decoding.account;
    const cJSON *json = json_parse(account, &reader->arena, text, "a key");
    if (!json || !json_check_no_nul(account->error, json->valuestring, "a key"))
        return false;
    struct bytes key = bytes_trim(bytes_of(json->valuestring));
    reader->place = COLON;
    reader->member = bytes_is(key, "signature_name") ? IGNORED : THE_INPUT; /* Serving's too */
    if (reader->decoding.sink && (reader->member == IGNORED || names_input(reader, key)))
        return true;
    if (reader->decoding.sink && bytes_is(key, "0"))
        return refuse_object(reader);
    return params_find(reader->decoding.params, key, &reader->member);
}

static bool end_value(struct reader *reader, struct bytes text)
{
    struct account *account = reader->decoding.account;
    reader->place = COMMA_OR_END;
    if (reader->member == IGNORED)
        return json_parse(account, &reader->arena, text, "signature_name");
    const struct param_spec *spec = &param_specs[reader->member];
    text = bytes_trim(text);
    if (bytes_is(text, "NaN") || bytes_is(text, "Infinity") || bytes_is(text, "-Infinity"))
        return params_set(reader->decoding.params, reader->member, text);
    const cJSON *json = json_parse(account, &reader->arena, text, spec->name);
    if (!json)
        return false;
    /* R has no scalars, and writes each as a list of one. */
    if (spec->kind != KIND_SHAPE && cJSON_IsArray(json) && cJSON_GetArraySize(json) == 1) {
        json = json->child;
        text = bytes_trim((struct bytes){text.data + 1, text.size - 2});
    }
    if (spec->kind == KIND_TEXT && (cJSON_IsArray(json) || cJSON_IsObject(json)))
        return fail_on(account->error, INVALID_PARAMETER, spec->name,
                       "%s is %s; it must be a string", spec->name, quoted(text).text);
    if (!cJSON_IsString(json)) /* then it is spelt in JSON as it is in a query */
        return params_set(reader->decoding.params, reader->member, text);
    return json_check_no_nul(account->error, json->valuestring, spec->name) &&
           params_set(reader->decoding.params, reader->member, bytes_of(json->valuestring));
}

/* Takes a key up to its closing quote, or a value up to the mark that follows it. */
static bool gather(struct reader *reader, struct bytes *bytes)
{
    size_t length = 0;
    bool whole = false;
    while (length < bytes->size && !whole) {
        char c = bytes->data[length];
        if (reader->in_string) {
            reader->in_string = c != '"' || reader->escaped;
            reader->escaped = c == '\\' && !reader->escaped;
            whole = !reader->in_string && !reader->depth;
        } else if (!reader->depth && (c == ',' || c == '}' || c == ']')) {
            whole = true;
            break;
        } else {
            reader->in_string = c == '"';
            reader->depth += c == '[' || c == '{';
            reader->depth -= c == ']' || c == '}';
        }
        length++;
    }
    struct bytes part = bytes_take(bytes, length);
    if (reader->structure_bytes + length > MAX_STRUCTURE_BYTES)
        return true; /* feed() refuses it, as it counts these bytes too */
    if (!buffer_append(reader->decoding.account, &reader->text, part))
        return false;
    if (!whole)
        return true;
    struct bytes text = buffer_bytes(&reader->text);
    reader->text.size = 0;
    return reader->place == IN_KEY ? end_key(reader, text) : end_value(reader, text);
}

static bool refuse_mark(const struct reader *reader, struct bytes bytes)
{
    static const char *const wanted[] = {
        [START] = "{ or [",
        [KEY_OR_END] = "a key in double quotes",
        [KEY] = "a key in double quotes",
        [COLON] = "a colon",
        [COMMA_OR_END] = "a comma or }",
        [END] = "nothing more",
    };
    if (reader->offset < 2 && (!bytes.data[0] || (unsigned char)bytes.data[0] >= 0xfe))
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the JSON looks like UTF-16; save it as UTF-8");
    return fail(reader->decoding.account->error, MALFORMED_BODY,
                "the JSON has %s at byte %zu, where %s belongs", quoted(bytes_take(&bytes, 1)).text,
                reader->offset,
                reader->place == START && !reader->decoding.sink ? "{" : wanted[reader->place]);
}

/* Acts on the next byte between keys and values, and takes it unless it starts one. */
static bool read_mark(struct reader *reader, struct bytes *bytes)
{
    static const struct {
        enum place from;
        char mark;
        enum place to;
    } moves[] = {
        {START, '{', KEY_OR_END}, {KEY_OR_END, '}', END},     {KEY_OR_END, '"', IN_KEY},
        {KEY, '"', IN_KEY},       {COLON, ':', BEFORE_VALUE}, {COMMA_OR_END, ',', KEY},
        {COMMA_OR_END, '}', END},
    };
    char c = bytes->data[0];
    bool in_bom = reader->offset == reader->bom_bytes && reader->offset < strlen(UTF8_BOM) &&
                  c == UTF8_BOM[reader->offset];
    reader->bom_bytes += in_bom;
    if (!in_bom && reader->bom_bytes % strlen(UTF8_BOM))
        return refuse_mark(reader, *bytes);
    if (in_bom || is_space(c))
        return bytes_take(bytes, 1).size;
    if (reader->place == START && c == '[' && reader->decoding.sink) {
        reader->member = THE_INPUT;
        return begin_numbers(reader);
    }
    if (reader->place == BEFORE_VALUE) {
        reader->place = IN_VALUE;
        if (c == '{' &&
            (reader->member == THE_INPUT ||
             (reader->member != IGNORED && param_specs[reader->member].kind == KIND_PER_SLICE)))
            return refuse_object(reader);
        bool is_numbers =
            reader->member == THE_INPUT || (c == '[' && reader->member != IGNORED &&
                                            param_specs[reader->member].kind == KIND_PER_SLICE);
        return !is_numbers || begin_numbers(reader);
    }
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        if (moves[i].from == reader->place && moves[i].mark == c) {
            reader->is_object = true;
            reader->place = moves[i].to;
            bytes_take(bytes, reader->place != IN_KEY);
            return true;
        }
    }
    return refuse_mark(reader, *bytes);
}

static bool feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    while (bytes.size) {
        size_t before = bytes.size;
        if (reader->place == IN_NUMBERS) {
            if (!scan_numbers(&reader->scanner, &reader->text, &bytes) ||
                (reader->scanner.done && !end_numbers(reader)))
                return false;
        } else {
            bool gathers = reader->place == IN_KEY || reader->place == IN_VALUE;
            if (!(gathers ? gather : read_mark)(reader, &bytes))
                return false;
            if ((reader->structure_bytes += before - bytes.size) > MAX_STRUCTURE_BYTES)
                return fail(reader->decoding.account->error, TOO_LARGE,
                            "the JSON outside the lists of numbers is over the limit of %d bytes",
                            MAX_STRUCTURE_BYTES);
        }
        reader->offset += before - bytes.size;
    }
    return true;
}

static bool end(struct decoding *decoding)
{
    const struct reader *reader = (const struct reader *)decoding;
    struct error *error = reader->decoding.account->error;
    if (reader->place == START)
        return fail(error, MALFORMED_BODY, "the JSON is empty; it must be an object like %s",
                    reader->decoding.sink ? "{\"input\": [0, 1], \"T\": \"qint8\"}"
                                          : "{\"T\": \"qint8\"}");
    if (reader->place != END)
        return fail(error, MALFORMED_BODY,
                    "the JSON is cut off after %zu bytes; close every list, "
                    "string and object",
                    reader->offset);
    return reader->has_input || !reader->decoding.sink ||
           fail_on(error, MISSING_PARAMETER, "input",
                   "input is required: a number, or nested lists of numbers");
}

bool json_read_params(struct params *params, struct bytes text)
{
    struct account scratch = {.budget = params->account->budget, .error = params->account->error};
    struct reader reader = {.decoding = {&scratch, params, NULL}};
    bool ok = feed(&reader.decoding, text) && end(&reader.decoding);
    account_close(&scratch);
    return ok;
}

const struct decoder json_decoder = {sizeof(struct reader), feed, end};
