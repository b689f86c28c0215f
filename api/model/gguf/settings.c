#include "api/model/gguf/settings.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "api/base/decimal.h"
#include "api/model/module_names.h"

static const struct {
    const char *wanted;
    enum gguf_value_type type;
    double lowest, highest;
} kinds[] = {
    [COUNT] = {"a whole number from 1", GGUF_UINT32, 1, UINT32_MAX},
    [WHOLE] = {"a whole number from 0", GGUF_UINT32, 0, UINT32_MAX},
    [POSITIVE] = {"a number above 0", GGUF_FLOAT32, FLT_MIN, FLT_MAX},
    [NUMBER] = {"a number from 0", GGUF_FLOAT32, 0, FLT_MAX},
    [SIGNED] = {"a number", GGUF_FLOAT32, -FLT_MAX, FLT_MAX},
    [PRESENT] = {"", GGUF_BOOL, 0, 1},
    [FLAG] = {"true or false", GGUF_BOOL, 0, 1},
    [WORD] = {"a string", GGUF_STRING, 0, INFINITY},
    [UNSET] = {"left out, as llama.cpp cannot follow it in this family", GGUF_BOOL, 0, 0},
};

static bool has_prefix(const struct setting *spec, const char *prefix)
{
    return !strncmp(spec->name, prefix, strlen(prefix));
}

/* As config.json has it. */
static const char *member_name(const struct setting *spec)
{
    const char *dot = strchr(spec->name, '.');
    return dot ? dot + 1 : spec->name;
}

static const cJSON *member_by_either_name(const cJSON *object, const struct setting *spec)
{
    const cJSON *member = json_member_or_null(object, member_name(spec));
    return member || !spec->old_name ? member : json_member_or_null(object, spec->old_name);
}

/* Older files have rope_scaling, which wins, and have some rotary settings at the top. */
static const cJSON *find_member(const cJSON *config, const struct setting *spec)
{
    const char *name = member_name(spec);
    const cJSON *scaling = json_member(config, "rope_scaling"),
                *parameters = json_member(config, "rope_parameters");
    if (has_prefix(spec, "layer."))
        return json_member(config, "per_layer_config");
    if (has_prefix(spec, "local.")) {
        const cJSON *member = json_member(json_member(parameters, "sliding_attention"), name);
        return member || !spec->old_name ? member : json_member(config, spec->old_name);
    }
    if (!has_prefix(spec, "rope."))
        return member_by_either_name(config, spec);
    const cJSON *at_top = spec->kind == WORD ? NULL : json_member(config, name);
    const cJSON *const places[] = {
        spec->prefers_top ? at_top : NULL, member_by_either_name(scaling, spec),
        member_by_either_name(json_member(parameters, "full_attention"), spec),
        member_by_either_name(parameters, spec), at_top};
    for (size_t i = 0; i < sizeof places / sizeof(void *); i++)
        if (places[i] && !cJSON_IsNull(places[i]))
            return places[i];
    return NULL;
}

/* The member, or its entry for one layer. Null if it is absent or null. */
static const cJSON *given_value(const struct found_setting *setting, size_t layer)
{
    const cJSON *member = setting->member;
    if (!member || cJSON_IsNull(member))
        return NULL;
    if (has_prefix(setting->spec, "layer.")) {
        for (const cJSON *entry = member->child; entry; entry = entry->next)
            if (strtoul(entry->string, NULL, 10) == layer)
                return json_member(entry, member_name(setting->spec));
        return NULL;
    }
    const cJSON *entry = setting->spec->length ? cJSON_GetArrayItem(member, (int)layer) : NULL;
    return entry ? entry : member;
}

/* NaN for a value of another type. */
static double number_in(const cJSON *json, const struct setting *spec)
{
    if (spec->kind == PRESENT)
        return 1;
    if (spec->kind == UNSET)
        return !cJSON_IsArray(json) || json->child;
    if (spec->kind == WORD)
        return cJSON_IsString(json) ? word_value(bytes_of(json->valuestring)) : (double)NAN;
    if (spec->kind == FLAG && cJSON_IsBool(json))
        return cJSON_IsTrue(json);
    return cJSON_GetNumberValue(json);
}

// NOLINTBEGIN(misc-no-recursion): a setting's formulas name other settings

double settings_value(const struct settings *settings, const char *formula, size_t layer)
{
    struct bytes text = bytes_of(formula);
    return formula ? take_formula(&settings->variables, &text, layer) : 0;
}

static bool applies(const struct settings *settings, const struct setting *spec, size_t layer)
{
    return !spec->when || settings_value(settings, spec->when, layer) != 0;
}

/* Sets the error, and gives 1, for a value that is unusable. */
static double read_value(const struct settings *settings, const struct found_setting *setting,
                         size_t layer)
{
    const struct setting *spec = setting->spec;
    if (setting->is_settled)
        return setting->value;
    if (!applies(settings, spec, layer))
        return 0;
    const cJSON *given = given_value(setting, layer);
    double value =
        given ? number_in(given, spec) : settings_value(settings, setting->formula, layer);
    bool is_there = given || setting->formula || spec->kind >= PRESENT;
    bool is_in_range = value >= kinds[spec->kind].lowest && value <= kinds[spec->kind].highest;
    if (is_there && is_in_range &&
        (value == floor(value) || kinds[spec->kind].type == GGUF_FLOAT32))
        return value;
    error_set(settings->error, MALFORMED_BODY, NULL, "%s in config.json must be %s%s",
              member_name(spec), kinds[spec->kind].wanted,
              spec->length ? " in each entry of a list that is long enough" : "");
    return 1;
}

static size_t place_of(const struct settings *settings, struct bytes name)
{
    size_t place = 0;
    while (place < settings->count && !bytes_is(name, settings->of[place].spec->name))
        place++;
    return place;
}

static double value_of(const struct variables *variables, struct bytes name, size_t layer)
{
    const struct settings *settings = (const struct settings *)variables;
    size_t place = place_of(settings, name);
    assert(place < settings->count);
    return read_value(settings, &settings->of[place], layer);
}

// NOLINTEND(misc-no-recursion)

/* The one of a setting's words that has this value. Empty if there is none. */
static struct bytes word_with(const struct setting *spec, double value)
{
    FOR_EACH_WORD (word, spec->words) {
        if (word_value(word) == value)
            return word;
    }
    return bytes_of("");
}

static bool check_setting(const struct settings *settings, const struct found_setting *setting,
                          size_t layer)
{
    const struct setting *spec = setting->spec;
    double value = read_value(settings, setting, layer);
    bool is_followed = (!spec->words || word_with(spec, value).size) &&
                       (!spec->must || settings_value(settings, spec->must, layer) != 0);
    if (is_followed || !applies(settings, spec, layer))
        return !settings->error->code;
    struct quotation text = spelt(value);
    if (spec->kind == WORD)
        text = quoted(bytes_of(cJSON_GetStringValue(given_value(setting, layer))));
    if (spec->kind == WORD && !given_value(setting, layer))
        text = as_string(word_with(spec, value));
    if (spec->kind == FLAG)
        stpcpy(text.text, value != 0 ? "true" : "false");
    return fail(settings->error, MALFORMED_BODY,
                "the model has %s %s, which llama.cpp cannot follow in this family, so it would "
                "compute another model",
                member_name(spec), text.text);
}

/* What a family's defaults give for a member, which the next space ends; or null. */
static const char *default_of(const struct architecture *architecture, const char *name)
{
    FOR_EACH_WORD (word, architecture->defaults)
        if (same_bytes(bytes_split(&word, '='), bytes_of(name)))
            return word.data;
    return NULL;
}

static void add_setting(struct settings *settings, const struct architecture *architecture,
                        const struct setting *spec, const cJSON *config)
{
    size_t place = place_of(settings, bytes_of(spec->name));
    assert(place < MOST_SETTINGS);
    settings->count += place == settings->count;
    const cJSON *member = spec->is ? NULL : find_member(config, spec);
    const char *formula = member || spec->is ? NULL : default_of(architecture, spec->name);
    if (!formula)
        formula = spec->is ? spec->is : spec->absent;
    bool is_required = !formula || *formula == ' ';
    settings->of[place] =
        (struct found_setting){spec, member, .formula = is_required ? NULL : formula};
}

static size_t length_of(const struct settings *settings, const struct setting *spec)
{
    return spec->length ? (size_t)settings_value(settings, spec->length, 0) : 1;
}

/* Checks a setting, and keeps a single value so that no formula computes the value again. */
static bool settle(struct settings *settings, struct found_setting *setting)
{
    for (size_t layer = 0, length = length_of(settings, setting->spec); layer < length; layer++)
        if (!check_setting(settings, setting, layer))
            return false;
    setting->value = read_value(settings, setting, 0);
    setting->is_settled = !setting->spec->length;
    return true;
}

static bool check_settings_by_layer(const struct settings *settings, const cJSON *layers)
{
    for (const cJSON *layer = layers ? layers->child : NULL; layer; layer = layer->next) {
        for (const cJSON *member = layer->child; member; member = member->next) {
            char name[64];
            struct writer writer = WRITER_ON(name);
            write_text(&writer, "layer.");
            write_text(&writer, member->string);
            if (place_of(settings, bytes_of(name)) == settings->count)
                return fail(settings->error, MALFORMED_BODY,
                            "per_layer_config in config.json sets %s, which llama.cpp cannot vary "
                            "by layer in this family",
                            quoted(bytes_of(member->string)).text);
        }
    }
    return true;
}

bool settings_read(struct settings *settings, const struct architecture *architecture,
                   const cJSON *config, struct error *error)
{
    static const char *const objects[] = {"rope_scaling", "rope_parameters", "per_layer_config"};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (json_member(config, objects[i]) && !cJSON_IsObject(json_member(config, objects[i])))
            return fail(error, MALFORMED_BODY, "%s in config.json must be an object", objects[i]);
    *settings = (struct settings){{value_of, 1}, .error = error};
    for (size_t i = 0; i < MOST_TABLES; i++)
        for (const struct setting *spec = architecture->settings[i]; spec && spec->name; spec++)
            add_setting(settings, architecture, spec, config);
    if (!settle(settings, &settings->of[place_of(settings, bytes_of("num_hidden_layers"))]))
        return false;
    settings->variables.layers = (size_t)settings_value(settings, "num_hidden_layers", 0);
    /* Members come first, so that a refusal names a member and not a number derived from it. */
    for (int derived = 0; derived <= 1; derived++)
        for (size_t i = 0; i < settings->count; i++)
            if ((settings->of[i].spec->is != NULL) == derived &&
                !settle(settings, &settings->of[i]))
                return false;
    return check_settings_by_layer(settings, json_member(config, "per_layer_config"));
}

static bool is_known(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct setting *spec = settings->of[i].spec;
        if (!spec->is && (!strcmp(name, member_name(spec)) ||
                          same_bytes(bytes_of(name), bytes_of(spec->old_name))))
            return true;
    }
    return is_one_of_words(bytes_of(name), harmless_settings);
}

bool settings_check_all_known(const struct settings *settings, const cJSON *config)
{
    for (const cJSON *member = config->child; member; member = member->next)
        if (!cJSON_IsNull(member) && !is_known(settings, member->string))
            return fail(settings->error, MALFORMED_BODY,
                        "config.json has the setting %s, which the family that --model-type names "
                        "does not know; if it changes nothing that the model computes, remove it",
                        quoted(bytes_of(member->string)).text);
    return true;
}

/* A list of equal numbers is written as one number. A list of flags stays a list. */
static void write_key(const struct settings *settings, const struct found_setting *setting,
                      const char *key, struct gguf_writer *writer)
{
    const struct setting *spec = setting->spec;
    size_t length = length_of(settings, spec);
    bool is_list = spec->length && spec->kind == FLAG;
    for (size_t i = 1; i < length; i++)
        is_list |= read_value(settings, setting, i) != setting->value;
    if (spec->kind == WORD) {
        gguf_add_text(writer, key, word_with(spec, setting->value));
    } else if (is_list) {
        enum gguf_value_type type = spec->kind == FLAG ? GGUF_BOOL : GGUF_INT32;
        gguf_add_array(writer, key, type, length);
        for (size_t i = 0; i < length; i++)
            gguf_put_number(writer, (uint64_t)read_value(settings, setting, i),
                            gguf_value_bytes[type]);
    } else {
        gguf_add_number(writer, key, kinds[spec->kind].type, setting->value);
    }
}

void settings_write(const struct settings *settings, struct gguf_writer *writer,
                    struct buffer *notes)
{
    for (const struct found_setting *setting = settings->of;
         setting < settings->of + settings->count; setting++) {
        const struct setting *spec = setting->spec;
        if (!applies(settings, spec, 0) || (spec->has_key_if_given && !given_value(setting, 0)))
            continue;
        FOR_EACH_WORD (key, spec->key)
            write_key(settings, setting, as_string(key).text, writer);
        struct bytes end = bytes_of(spec->note), start = bytes_split(&end, '#');
        if (start.size && setting->value != 0)
            buffer_printf(writer->account, notes, "%.*s%s%s\n", (int)start.size, start.data,
                          end.size ? spelt(setting->value).text : "", end.data);
    }
}
