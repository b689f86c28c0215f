/*
 * Walks the top-level object a member at a time. The input and per-slice lists go to the number
 * scanner; every other key and value is gathered and handed to cJSON.
 * This is for a body that is ours; json_rows.c reads other people's.
 */
#include "api/formats/json_read.h"

#include "api/base/json_tree.h"
#include "api/formats/json_input.h"
#include "api/formats/json_lexer.h"

enum place {
    START,
    KEY_OR_END,
    KEY,
    IN_KEY,
    COLON,
    BEFORE_VALUE,
    IN_VALUE,
    IN_NUMBERS,
    IN_SKIPPED,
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
    struct json_input input;
    struct shape input_shape;
    size_t first_null;

    struct buffer lexer; /* made for the first member that is skipped */
    /* Of the first unknown key. The rest is skimmed for a key that tells what the body is. */
    struct buffer refusal;
    const char *likely_path;
};

static bool take_floats(void *context, struct bytes floats)
{
    struct reader *reader = context;
    return buffer_append(reader->decoding.account, &reader->floats, floats);
}

static bool begin_numbers(struct reader *reader)
{
    const struct decoding *decoding = &reader->decoding;
    reader->place = IN_NUMBERS;
    if (reader->member != THE_INPUT) {
        scanner_begin(&reader->scanner,
                      &(struct scanner_rules){decoding->account, decoding->kernels,
                                              param_specs[reader->member].name, DTYPE_FLOAT32,
                                              .take = take_floats, .context = reader});
        return true;
    }
    if (reader->has_input)
        return fail(decoding->account->error, MALFORMED_BODY, "the body has more than one input");
    reader->has_input = true;
    reader->input = (struct json_input){decoding, .params_may_follow = reader->is_object};
    struct scanner_rules rules = json_input_rules(&reader->input);
    scanner_begin(&reader->scanner, &rules);
    return true;
}

static bool end_numbers(struct reader *reader)
{
    const struct shape *shape = &reader->scanner.shape;
    reader->place = reader->is_object ? COMMA_OR_END : END;
    if (reader->member == THE_INPUT) {
        reader->input_shape = *shape;
        reader->first_null = reader->scanner.first_null;
        return true;
    }
    bool ok = params_set_floats(reader->decoding.params, reader->member, &reader->floats, shape);
    buffer_free(reader->decoding.account, &reader->floats);
    return ok;
}

static bool skip_member(struct reader *reader, struct bytes *bytes)
{
    struct account *account = reader->decoding.account;
    if (!reader->lexer.size && !BUFFER_ADD(account, &reader->lexer, struct json_lexer))
        return false;
    struct json_lexer *lexer = BUFFER_ITEMS(&reader->lexer, struct json_lexer);
    lexer->error = account->error;
    enum json_event event = json_next(lexer, bytes);
    if (event == JSON_VALUE)
        json_skip(lexer);
    if (event == JSON_SKIPPED)
        reader->place = COMMA_OR_END;
    return event != JSON_FAULT;
}

/* Gives the unknown key's error after all, whatever else has gone wrong since. */
static bool refuse_unknown_key(const struct reader *reader, const char *advice, const char *path)
{
    struct error *error = reader->decoding.account->error;
    *error = *BUFFER_ITEMS(&reader->refusal, struct error);
    error_append(error, advice);
    error_append(error, path);
    return false;
}

static bool note_unknown_key(struct reader *reader, struct bytes key)
{
    static const char *const paths[][2] = {
        {"data", "data.embedding"}, {"embeddings", "embeddings"}, {"embedding", "embedding"}};
    struct account *account = reader->decoding.account;
    if (!reader->refusal.size) {
        struct error refusal = *account->error;
        *account->error = (struct error){0};
        if (!buffer_append(account, &reader->refusal,
                           (struct bytes){(const char *)&refusal, sizeof refusal}))
            return false;
    }
    reader->member = IGNORED;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (bytes_is(key, paths[i][0]))
            reader->likely_path = paths[i][1];
    return true;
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
    struct params *params = reader->decoding.params;
    if (!reader->decoding.sink)
        return params_find(params, key, &reader->member);
    if (reader->refusal.size)
        return note_unknown_key(reader, key);
    /* TensorFlow Serving has a signature_name beside its input. */
    bool is_ignored =
        bytes_is(key, "signature_name") || (params->reads_replies && is_only_reported(key));
    reader->member = is_ignored ? IGNORED : THE_INPUT;
    if (is_ignored || names_input(reader, key))
        return true;
    if (bytes_is(key, "0"))
        return refuse_object(reader);
    if (!params_find(params, key, &reader->member))
        return params->accepted & BIT(P_INPUT_PATH) && note_unknown_key(reader, key);
    return (reader->member != P_INPUT_PATH && reader->member != P_ID_PATH) ||
           fail_on(account->error, INVALID_PARAMETER, param_specs[reader->member].name,
                   "%s says how to read the body, so it cannot be in it; put it in the query",
                   param_specs[reader->member].name);
}

static bool end_value(struct reader *reader, struct bytes text)
{
    struct account *account = reader->decoding.account;
    reader->place = COMMA_OR_END;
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
    if (reader->place == END && is_one_of(bytes.data[0], "[{"))
        return fail(reader->decoding.account->error, MALFORMED_BODY, SECOND_VALUE_ADVICE);
    if (reader->offset == 1 && !bytes.data[0])
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the JSON looks like UTF-16; save it as UTF-8");
    return fail(reader->decoding.account->error, MALFORMED_BODY,
                "the JSON has %s at byte %zu, where %s belongs", quoted(bytes_take(&bytes, 1)).text,
                reader->offset,
                reader->place == START && !reader->decoding.sink ? "{" : wanted[reader->place]);
}

static bool begin_value(struct reader *reader, char mark)
{
    if (reader->likely_path) /* Cohere has an object of lists, one for each type */
        return refuse_unknown_key(reader, ". If this is a service's reply, try input_path=",
                                  mark == '{' &&
                                          bytes_is(bytes_of(reader->likely_path), "embeddings")
                                      ? "embeddings.float"
                                      : reader->likely_path);
    reader->place = reader->member == IGNORED ? IN_SKIPPED : IN_VALUE;
    if (reader->member == IGNORED)
        return true;
    bool is_input = reader->member == THE_INPUT,
         has_numbers = is_input || param_specs[reader->member].kind == KIND_PER_SLICE;
    if (has_numbers && mark == '{')
        return refuse_object(reader);
    return !(is_input || (has_numbers && mark == '[')) || begin_numbers(reader);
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
    if (is_space(c))
        return bytes_take(bytes, 1).size;
    if (reader->place == START && c == '[' && reader->decoding.sink) {
        reader->member = THE_INPUT;
        return begin_numbers(reader);
    }
    if (reader->place == BEFORE_VALUE)
        return begin_value(reader, c);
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

static bool read_some(struct reader *reader, struct bytes *bytes)
{
    if (reader->place == IN_NUMBERS)
        return scan_numbers(&reader->scanner, &reader->text, bytes) &&
               (!reader->scanner.done || end_numbers(reader));
    if (reader->place == IN_SKIPPED)
        return skip_member(reader, bytes);
    size_t before = bytes->size;
    return (reader->place == IN_KEY || reader->place == IN_VALUE ? gather : read_mark)(reader,
                                                                                       bytes) &&
           ((reader->structure_bytes += before - bytes->size) <= MAX_STRUCTURE_BYTES ||
            fail(reader->decoding.account->error, TOO_LARGE,
                 "the JSON outside the lists of numbers is over the limit of %d bytes",
                 MAX_STRUCTURE_BYTES));
}

static bool feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    size_t before = bytes.size;
    bool ok = skip_bom(&reader->bom_bytes, &bytes, decoding->account->error);
    while (ok && bytes.size) {
        reader->offset += before - bytes.size;
        before = bytes.size;
        ok = read_some(reader, &bytes);
    }
    reader->offset += before - bytes.size;
    if (ok || !reader->refusal.size || reader->likely_path)
        return ok;
    return refuse_unknown_key(
        reader,
        reader->place == END
            ? ". If this is JSON Lines, send Content-Type: application/x-ndjson and an input_path"
            : "",
        "");
}

static bool end(struct decoding *decoding)
{
    struct reader *reader = (struct reader *)decoding;
    struct error *error = reader->decoding.account->error;
    if (reader->refusal.size)
        return refuse_unknown_key(reader, "", "");
    if (reader->place == START)
        return fail(error, MALFORMED_BODY, "the JSON is empty; it must be an object like %s",
                    reader->decoding.sink ? "{\"input\": [0, 1], \"T\": \"qint8\"}"
                                          : "{\"T\": \"qint8\"}");
    if (reader->place != END)
        return fail(error, MALFORMED_BODY,
                    "the JSON is cut off after %zu bytes; close every list, "
                    "string and object",
                    reader->offset);
    if (reader->has_input)
        return json_input_end(&reader->input, reader->input_shape, (struct ids){0},
                              reader->first_null);
    return !reader->decoding.sink ||
           fail_on(error, MISSING_PARAMETER, "input",
                   "input is required: a number, or nested lists of numbers");
}

bool json_read_params(struct params *params, struct bytes text)
{
    struct account scratch = {.budget = params->account->budget, .error = params->account->error};
    struct reader reader = {.decoding = {&scratch, params, NULL, NULL}};
    bool ok = feed(&reader.decoding, text) && end(&reader.decoding);
    account_close(&scratch);
    return ok;
}

const struct decoder json_decoder = {sizeof(struct reader), feed, end};
