/* Holds the served description against the tables that the server runs on. */
#include <cjson/cJSON.h>

#include "api/formats/formats.h"
#include "server/routes.h"
#include "tests/support/client.h"

static struct daemon server;
static cJSON *document;

static void fetch_document(void)
{
    server = daemon_start("");
    SCOPED_RESPONSE response = fetch(&server, (struct fetch){.path = "/openapi.json"});
    cr_assert_not_null(document = cJSON_Parse(response.body.data));
}

static void drop_document(void)
{
    cJSON_Delete(document);
    daemon_stop(&server);
}

TestSuite(openapi, .init = fetch_document, .fini = drop_document);

static const cJSON *find(const cJSON *json, const char *keys, char separator)
{
    char key[64];
    for (struct bytes rest = bytes_of(keys); rest.size;) {
        struct writer writer = WRITER_ON(key);
        write_bytes(&writer, bytes_split(&rest, separator));
        json = cJSON_GetObjectItemCaseSensitive(json, key);
    }
    return json;
}

/* Follows keys, which are separated by spaces, and then a reference if it finds one. */
static const cJSON *at(const cJSON *json, const char *keys)
{
    json = find(json, keys, ' ');
    const char *reference = cJSON_GetStringValue(find(json, "$ref", ' '));
    return reference ? find(document, reference + strlen("#/"), '/') : json;
}

static void expect_choices(const cJSON *schema, const char *(*choice)(size_t))
{
    int listed = 0;
    for (size_t i = 0; choice(i); i++)
        if (*choice(i))
            cr_expect_str_eq(cJSON_GetStringValue(cJSON_GetArrayItem(at(schema, "enum"), listed++)),
                             choice(i));
    cr_expect_eq(cJSON_GetArraySize(at(schema, "enum")), listed);
}

static void expect_schema(const cJSON *schema, const struct param_spec *spec)
{
    static const char *const types[] = {
        [KIND_KEYWORD] = "string", [KIND_BOOLEAN] = "boolean", [KIND_INTEGER] = "integer",
        [KIND_NUMBER] = "number",  [KIND_SHAPE] = "array",     [KIND_TEXT] = "string",
        [KIND_TEXTS] = "array"};
    cr_expect_null(at(schema, "default"),
                   "a generated client would send the default of %s as if it were given",
                   spec->name);
    const char *said = strstr(at(schema, "description")->valuestring, "The default is ");
    if (spec == &param_specs[P_AXIS]) /* its other form is a word */
        schema = at(schema, "oneOf")->child;
    if (spec->kind == KIND_PER_SLICE)
        cr_expect_not_null(at(schema, "oneOf"), "%s", spec->name);
    else
        cr_expect_str_eq(cJSON_GetStringValue(at(schema, "type")), types[spec->kind], "%s",
                         spec->name);
    if (spec->choice)
        expect_choices(schema, spec->choice);
    if (spec->kind == KIND_INTEGER)
        cr_expect(at(schema, "minimum")->valuedouble == spec->lowest &&
                      at(schema, "maximum")->valuedouble == spec->highest,
                  "%s", spec->name);
    if (said && spec->kind == KIND_INTEGER && is_digit(said[strlen("The default is ")]))
        cr_expect_eq(strtod(said + strlen("The default is "), NULL), spec->fallback, "%s",
                     spec->name);
}

static void expect_operation(const cJSON *post, const struct operation *operation)
{
    const cJSON *members =
        at(at(post, "requestBody content application/json schema"), "properties");
    param_set described = 0;
    for (const cJSON *item = at(post, "parameters")->child; item; item = item->next) {
        const char *name = at(at(item, ""), "name")->valuestring;
        enum param id = param_named(bytes_of(name), operation->params, false);
        cr_assert_neq(id, PARAMS, "%s has no %s", operation->name, name);
        described |= BIT(id);
        expect_schema(at(at(item, ""), "schema"), &param_specs[id]);
        cr_expect(operation->is_for_files || id == P_INPUT_PATH || id == P_ID_PATH ||
                      at(members, name),
                  "%s is missing from the body of %s", name, operation->name);
    }
    cr_expect(described == operation->params, "%s", operation->name);
    for (const struct format *const *format = formats; *format; format++) {
        /* GGUF has the media type of raw. */
        bool is_read =
            !operation->is_for_files || *format == &safetensors_format || *format == &raw_format;
        cr_expect_eq(at(at(post, "requestBody content"), (*format)->media_type) != NULL, is_read);
        cr_expect_eq(at(at(post, "responses 200 content"), (*format)->media_type) != NULL,
                     *format == &json_format || (is_read && !operation->answers_json));
    }
    for (enum error_code code = MALFORMED_BODY; code < ERROR_CODES; code++) {
        const cJSON *response = at(at(post, "responses"), spelt(error_kinds[code].status).text);
        cr_expect(response &&
                      strstr(at(response, "description")->valuestring, error_kinds[code].name),
                  "%s", error_kinds[code].name);
    }
}

static const char *error_names(size_t index)
{
    return index < ERROR_CODES ? error_kinds[index].name : NULL;
}

Test(openapi, describes_every_route_parameter_format_and_error)
{
    struct route routes[MAX_ROUTES];
    routes_init(routes);
    int count = 0;
    for (const struct route *route = routes; route->operation || route->print; route++, count++) {
        const cJSON *method =
            at(at(at(document, "paths"), route->path), route->operation ? "post" : "get");
        cr_assert_not_null(method, "%s", route->path);
        cr_expect_eq(at(method, "security") != NULL, route->is_open, "%s", route->path);
        if (route->operation)
            expect_operation(method, route->operation);
    }
    cr_expect_eq(cJSON_GetArraySize(at(document, "paths")), count);
    expect_choices(at(document, "components schemas Error properties code"), error_names);
    cr_expect_str_eq(at(document, "info version")->valuestring, PACKAGE_VERSION);
}

static void expect_example(const char *path, const char *body, const cJSON *wanted)
{
    SCOPED_RESPONSE response =
        fetch(&server, (struct fetch){path, .body = body ? bytes_of(body) : (struct bytes){0}});
    cJSON *reply = cJSON_Parse(response.body.data);
    cr_expect(cJSON_Compare(reply, wanted, true), "%s gave %s", path, response.body.data);
    cJSON_Delete(reply);
}

Test(openapi, its_examples_are_what_the_server_answers)
{
    for (const cJSON *path = at(document, "paths")->child; path; path = path->next) {
        const cJSON *wanted = at(path->child, "responses 200 content application/json example");
        char *body =
            cJSON_PrintUnformatted(at(path->child, "requestBody content application/json example"));
        cr_expect(!at(path, "post requestBody content application/json") || (body && wanted),
                  "%s has no example", path->string);
        if (wanted)
            expect_example(path->string, body, wanted);
        cJSON_free(body);
    }
    expect_example("/v1/quantize", "[1]", at(document, "components schemas Error examples")->child);
}
