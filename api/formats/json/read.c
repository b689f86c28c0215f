/*
 * Reads a body that was written for us: an object of parameters and an input, or the input alone.
 * The lexer walks the object. The input and per-slice lists go to the number scanner, and any other
 * value is gathered and handed to cJSON. json_rows.c reads other people's JSON.
 */
#include "api/formats/json/read.h"

#include "api/base/json_lexer.h"
#include "api/base/json_tree.h"
#include "api/formats/json/input.h"
#include "api/formats/json/service_error.h"

/* Beside the parameters, a member is the input, or one that we ignore. */
#define THE_INPUT PARAMS
#define IGNORED (PARAMS + 1)

struct reader {
    struct decoding decoding; /* its sink is null where there are only parameters */

    struct json_lexer lexer;
    enum { BETWEEN_VALUES, IN_NUMBERS, IN_PARAMETER, IN_IGNORED, IN_NAMED_INPUTS } place;
    size_t offset, structure_bytes, bom_bytes;
    bool has_begun, has_input;
    enum param member;         /* that the last key named */
    struct buffer text, arena; /* the first has a value, or a number, that is still arriving */

    struct number_scanner scanner;
    struct buffer floats;
    struct json_input input;
    struct shape input_shape;
    size_t first_null;
    bool may_be_named;          /* the last key allows an object of named inputs */
    struct buffer named_inputs; /* such an object's text, which waits for any parameters after it */

    /* The error for the first unknown key. It waits, as a later key may tell what the body is. */
    struct buffer refusal;
    const char *likely_path;
    bool in_service_error;
    struct buffer service_error; /* one, once a key has named it */
};

static bool take_floats(void *context, struct bytes floats)
{
    struct reader *reader = context;
    return buffer_append(reader->decoding.account, &reader->floats, floats);
}

static bool note_input(struct reader *reader)
{
    if (reader->has_input)
        return fail(reader->decoding.account->error, MALFORMED_BODY,
                    "the body has more than one input");
    reader->has_input = true;
    return true;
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
    if (!note_input(reader))
        return false;
    reader->input = (struct json_input){decoding, .params_may_follow = reader->lexer.depth > 0};
    struct scanner_rules rules = json_input_rules(&reader->input);
    scanner_begin(&reader->scanner, &rules);
    return true;
}

static bool end_numbers(struct reader *reader)
{
    const struct shape *shape = &reader->scanner.shape;
    reader->place = BETWEEN_VALUES;
    json_taken(&reader->lexer);
    if (reader->member == THE_INPUT) {
        reader->input_shape = *shape;
        reader->first_null = reader->scanner.first_null;
        return true;
    }
    bool ok = params_set_floats(reader->decoding.params, reader->member, &reader->floats, shape);
    buffer_free(reader->decoding.account, &reader->floats);
    return ok;
}

/* Restores the error that was saved for the first unknown key, in place of any later one. */
static bool refuse_unknown_key(const struct reader *reader, const char *advice, const char *path)
{
    struct error *error = reader->decoding.account->error;
    const struct service_error *theirs = BUFFER_ITEMS(&reader->service_error, struct service_error);
    if (theirs && theirs->is_known && !reader->has_input && !*advice) {
        *error = (struct error){0};
        return refuse_service_error(theirs, bytes_of(""), error);
    }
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
    reader->in_service_error = names_service_error(key);
    if (reader->in_service_error && !reader->service_error.size)
        return BUFFER_ADD(account, &reader->service_error, struct service_error);
    return true;
}

static bool refuse_object(const struct reader *reader)
{
    bool is_input = reader->member == THE_INPUT;
    const char *name = is_input ? "input" : param_specs[reader->member].name;
    return fail_on(reader->decoding.account->error, is_input ? MALFORMED_BODY : INVALID_PARAMETER,
                   is_input ? NULL : name,
                   "%s is an object, where a list of numbers belongs; " TYPED_ARRAY_ADVICE, name);
}

/* TensorFlow Serving says `instances` or `inputs`. */
static bool names_input(const struct params *params, struct bytes key)
{
    return bytes_is(key, "input") || bytes_is(key, "inputs") || bytes_is(key, "instances") ||
           (params->reads_replies && (bytes_is(key, "output") || bytes_is(key, "outputs")));
}

/* TensorFlow Serving has a signature_name beside its input. */
static bool is_ignored(const struct params *params, struct bytes key)
{
    return bytes_is(key, "signature_name") || (params->reads_replies && is_only_reported(key));
}

static bool take_key(struct reader *reader)
{
    struct account *account = reader->decoding.account;
    struct params *params = reader->decoding.params;
    struct bytes key = json_text(&reader->lexer);
    bool is_whole = key.size == reader->lexer.length; /* one that is not is no name of ours */
    if (is_whole && !json_unquote(account, &reader->arena, key, "a key", &key))
        return false;
    if (!json_check_no_nul(account->error, key, "a key"))
        return false;
    key = bytes_trim(key);
    if (!reader->decoding.sink)
        return params_find(params, key, &reader->member);
    if (reader->refusal.size)
        return note_unknown_key(reader, key);
    reader->member = is_ignored(params, key) ? IGNORED : THE_INPUT;
    reader->may_be_named =
        reader->decoding.sink->take_named && (bytes_is(key, "inputs") || bytes_is(key, "outputs"));
    if (reader->member == IGNORED || names_input(params, key))
        return true;
    if (bytes_is(key, "0"))
        return refuse_object(reader);
    if (!params_find(params, key, &reader->member)) {
        if (!(params->accepted & BIT(P_INPUT_PATH)))
            return false;
        return note_unknown_key(reader, key); /* a later key may suggest an input_path */
    }
    if (reader->member == P_INPUT_PATH || reader->member == P_ID_PATH)
        return fail_on(account->error, INVALID_PARAMETER, param_specs[reader->member].name,
                       "%s says how to read the body, so it cannot be in it; put it in the query",
                       param_specs[reader->member].name);
    return true;
}

static bool set_parameter(struct reader *reader, struct bytes text)
{
    struct account *account = reader->decoding.account;
    const struct param_spec *spec = &param_specs[reader->member];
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
    /* Anything but a string is spelt in JSON as it is in a query. */
    if (cJSON_IsString(json))
        text = bytes_of(json->valuestring);
    if (!json_check_no_nul(account->error, text, spec->name))
        return false;
    return params_set(reader->decoding.params, reader->member, text);
}

static bool end_value(struct reader *reader)
{
    struct bytes text = buffer_bytes(&reader->text);
    reader->text.size = 0;
    reader->place = BETWEEN_VALUES;
    if (reader->in_service_error)
        service_error_end(BUFFER_ITEMS(&reader->service_error, struct service_error));
    if (reader->member == IGNORED || reader->member == THE_INPUT)
        return true;
    return set_parameter(reader, text);
}

static bool begin_outermost(struct reader *reader, char mark)
{
    struct error *error = reader->decoding.account->error;
    bool takes_list = reader->decoding.sink;
    if (reader->has_begun && (mark == '[' || mark == '{'))
        return fail(error, MALFORMED_BODY, SECOND_VALUE_ADVICE);
    if (reader->has_begun || (mark != '{' && !(mark == '[' && takes_list))) {
        const char *opening = takes_list ? "{ or [" : "{";
        return fail(error, MALFORMED_BODY, "the JSON has %s at byte %zu, where %s belongs",
                    quoted((struct bytes){&mark, 1}).text, reader->offset,
                    reader->has_begun ? "nothing more" : opening);
    }
    reader->has_begun = true;
    reader->member = THE_INPUT;
    if (mark == '[')
        return begin_numbers(reader);
    json_enter(&reader->lexer);
    return true;
}

static bool begin_value(struct reader *reader, char mark)
{
    if (!reader->lexer.depth)
        return begin_outermost(reader, mark);
    if (reader->likely_path) {
        /* Cohere has an object of lists, one for each type. */
        bool is_cohere = mark == '{' && !strcmp(reader->likely_path, "embeddings");
        return refuse_unknown_key(reader, ". If this is a service's reply, try input_path=",
                                  is_cohere ? "embeddings.float" : reader->likely_path);
    }
    bool is_input = reader->member == THE_INPUT;
    bool is_list = reader->member < PARAMS && param_specs[reader->member].kind == KIND_PER_SLICE;
    if (is_input && mark == '{' && reader->may_be_named) {
        reader->place = IN_NAMED_INPUTS;
        json_skip(&reader->lexer);
        return note_input(reader);
    }
    if ((is_input || is_list) && mark == '{')
        return refuse_object(reader);
    if (is_input || (is_list && mark == '['))
        return begin_numbers(reader);
    reader->place = reader->member == IGNORED ? IN_IGNORED : IN_PARAMETER;
    json_skip(&reader->lexer);
    return true;
}

/* Counts the bytes that the lexer has consumed, and keeps those of a parameter's value. */
static bool note_structure(struct reader *reader, struct bytes consumed)
{
    struct account *account = reader->decoding.account;
    reader->offset += consumed.size;
    if (reader->place == IN_IGNORED && reader->in_service_error)
        service_error_add(BUFFER_ITEMS(&reader->service_error, struct service_error), consumed);
    if (reader->place == IN_IGNORED)
        return true;
    if (reader->place == IN_NAMED_INPUTS)
        return buffer_append(account, &reader->named_inputs, consumed);
    reader->structure_bytes += consumed.size;
    if (reader->structure_bytes > MAX_STRUCTURE_BYTES)
        return fail(account->error, TOO_LARGE,
                    "the JSON outside the lists of numbers is over the limit of %d bytes",
                    MAX_STRUCTURE_BYTES);
    if (reader->place != IN_PARAMETER)
        return true;
    return buffer_append(account, &reader->text, consumed);
}

static bool read_structure(struct reader *reader, struct bytes *bytes)
{
    struct bytes consumed = *bytes;
    enum json_event event = json_next(&reader->lexer, bytes);
    consumed.size -= bytes->size;
    if (!note_structure(reader, consumed))
        return false;
    if (event == JSON_FAULT)
        return error_prefix(reader->lexer.error, "the text is not valid JSON near byte %zu",
                            reader->offset);
    if (event == JSON_KEY)
        return take_key(reader);
    if (event == JSON_VALUE)
        return begin_value(reader, bytes->data[0]);
    if (event != JSON_SKIPPED)
        return true;
    return end_value(reader);
}

static bool read_numbers(struct reader *reader, struct bytes *bytes)
{
    size_t before = bytes->size;
    if (!scan_numbers(&reader->scanner, &reader->text, bytes))
        return false;
    reader->offset += before - bytes->size;
    if (!reader->scanner.done)
        return true;
    return end_numbers(reader);
}

static bool feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    reader->lexer.error = decoding->account->error;
    size_t before = bytes.size;
    bool ok = skip_bom(&reader->bom_bytes, &bytes, decoding->account->error);
    reader->offset += before - bytes.size;
    while (ok && bytes.size)
        ok = reader->place == IN_NUMBERS ? read_numbers(reader, &bytes)
                                         : read_structure(reader, &bytes);
    if (ok || !reader->refusal.size || reader->likely_path)
        return ok;
    if (!json_is_idle(&reader->lexer))
        return refuse_unknown_key(reader, "", "");
    return refuse_unknown_key(
        reader,
        ". If this is JSON Lines, send Content-Type: application/x-ndjson and an input_path", "");
}

static bool end(struct decoding *decoding)
{
    struct reader *reader = (struct reader *)decoding;
    struct error *error = decoding->account->error;
    if (reader->refusal.size)
        return refuse_unknown_key(reader, "", "");
    if (!reader->has_begun)
        return fail(error, MALFORMED_BODY, "the JSON is empty; it must be an object like %s",
                    decoding->sink ? "{\"input\": [0, 1], \"T\": \"qint8\"}"
                                   : "{\"T\": \"qint8\"}");
    if (reader->place == IN_NUMBERS || !json_is_idle(&reader->lexer))
        return fail(error, MALFORMED_BODY,
                    "the JSON is cut off after %zu bytes; close every list, string and object",
                    reader->offset);
    if (reader->named_inputs.size) {
        bool ok = decoding->sink->take_named(decoding->sink, buffer_bytes(&reader->named_inputs));
        buffer_free(decoding->account, &reader->named_inputs);
        return ok;
    }
    if (reader->has_input)
        return json_input_end(&reader->input, reader->input_shape, (struct ids){0},
                              reader->first_null);
    if (decoding->sink)
        return fail_on(error, MISSING_PARAMETER, "input",
                       "input is required: a number, or nested lists of numbers");
    return true;
}

bool json_read_params(struct params *params, struct bytes text)
{
    struct account scratch = {.budget = params->account->budget, .error = params->account->error};
    struct reader reader = {.decoding = {&scratch, params, NULL, NULL}};
    bool ok = feed(&reader.decoding, text) && end(&reader.decoding);
    account_close(&scratch);
    return ok;
}

/* Some services echo their input, which is a text. Base64 and our keys have no space. */
static bool next_string_has_space(struct bytes text)
{
    bytes_split(&text, '"');
    struct bytes string = bytes_split(&text, '"');
    return memchr(string.data, ' ', string.size);
}

bool is_plain_json(const struct params *params, struct bytes prefix)
{
    struct bytes path = param_text(params, P_INPUT_PATH), first_name = bytes_split(&path, '.');
    bytes_drop_prefix(&prefix, UTF8_BOM);
    struct json_lexer lexer = {.error = &(struct error){0}};
    if (json_next(&lexer, &prefix) != JSON_VALUE || prefix.data[0] != '{')
        return !memchr(prefix.data, '{', prefix.size); /* lists with no object in them */
    json_enter(&lexer);
    bool has_our_key = false;
    while (prefix.size && !lexer.error->code && !json_is_idle(&lexer)) {
        enum json_event event = json_next(&lexer, &prefix);
        if (event == JSON_VALUE)
            json_skip(&lexer);
        if (event != JSON_KEY)
            continue;
        struct bytes key = {lexer.text + 1, json_text(&lexer).size - 2};
        bool is_ours = names_input(params, key)
                           ? !next_string_has_space(prefix)
                           : param_named(key, params->accepted, false) != PARAMS;
        if (!is_ours || same_bytes(key, first_name))
            return false;
        has_our_key = true;
    }
    return has_our_key;
}

const struct decoder json_decoder = {sizeof(struct reader), feed, end};
