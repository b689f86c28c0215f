#include "api/model/gguf/settings.h"

#include <assert.h>
#include <float.h>
#include <math.h>

#include "api/model/module_names.h"

#define ROPE_PREFIX "rope."

static const struct {
    const char *wanted;
    enum gguf_value_type type;
    double lowest, highest;
} kinds[] = {
    [COUNT] = {"a whole number from 1", GGUF_UINT32, 1, UINT32_MAX},
    [WHOLE] = {"a whole number from 0", GGUF_UINT32, 0, UINT32_MAX},
    [POSITIVE] = {"a number above 0", GGUF_FLOAT32, FLT_MIN, FLT_MAX},
    [NUMBER] = {"a number from 0", GGUF_FLOAT32, 0, FLT_MAX},
    [FLAG] = {"true or false", GGUF_BOOL, 0, 1},
    [WORD] = {"a string", GGUF_STRING, 0, INFINITY},
    [UNSET] = {"left out, as llama.cpp cannot follow it in this family", GGUF_BOOL, 0, 0},
};

/* As config.json has it. */
static const char *member_name(const struct setting *spec)
{
    struct bytes name = bytes_of(spec->name);
    bytes_drop_prefix(&name, ROPE_PREFIX);
    return name.data;
}

/* Older files have rope_scaling, which wins, and have some of its members at the top. */
static const cJSON *find_member(const cJSON *config, const struct setting *spec)
{
    const char *name = member_name(spec);
    const cJSON *at_top = json_member_or_null(config, name);
    if (name == spec->name)
        return at_top           ? at_top
               : spec->old_name ? json_member_or_null(config, spec->old_name)
                                : NULL;
    const cJSON *scaling = json_member(config, "rope_scaling"),
                *parameters = json_member(config, "rope_parameters");
    const cJSON *rope = cJSON_GetArraySize(scaling) ? scaling : parameters;
    const cJSON *const places[] = {json_member(rope, name),
                                   spec->old_name ? json_member(rope, spec->old_name) : NULL,
                                   json_member(parameters, name)};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i])
            return places[i];
    return spec->kind == WORD ? NULL : at_top;
}

/* The member, or its entry for one layer. Null if it is absent or null. */
static const cJSON *given_value(const struct found_setting *setting, size_t layer)
{
    if (!setting->member || cJSON_IsNull(setting->member))
        return NULL;
    const cJSON *entry =
        setting->spec->is_by_layer ? cJSON_GetArrayItem(setting->member, (int)layer) : NULL;
    return entry ? entry : setting->member;
}

/* NaN for a value of another type. */
static double number_in(const cJSON *json, const struct setting *spec)
{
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
    if (!applies(settings, spec, layer))
        return 0;
    const cJSON *given = given_value(setting, layer);
    const char *formula = spec->is ? spec->is : spec->absent;
    if (setting->member && spec->if_null)
        formula = spec->if_null;
    double value = given ? number_in(given, spec) : settings_value(settings, formula, layer);
    bool is_there = given || formula || spec->kind == UNSET;
    bool is_in_range = value >= kinds[spec->kind].lowest && value <= kinds[spec->kind].highest;
    if (is_there && is_in_range &&
        (value == floor(value) || kinds[spec->kind].type == GGUF_FLOAT32))
        return value;
    error_set(settings->error, MALFORMED_BODY, NULL, "%s in config.json must be %s%s",
              member_name(spec), kinds[spec->kind].wanted,
              spec->is_by_layer ? " for each layer, in a list" : "");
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
    if (spec->kind == FLAG)
        stpcpy(text.text, value != 0 ? "true" : "false");
    return fail(settings->error, MALFORMED_BODY,
                "the model has %s %s, which llama.cpp cannot follow in this family, so it would "
                "compute another model",
                member_name(spec), text.text);
}

static void add_table(struct settings *settings, const struct setting *table, const cJSON *config)
{
    for (const struct setting *spec = table; spec && spec->name; spec++) {
        size_t place = place_of(settings, bytes_of(spec->name));
        assert(place < MOST_SETTINGS);
        settings->count += place == settings->count;
        settings->of[place] =
            (struct found_setting){spec, spec->is ? NULL : find_member(config, spec)};
    }
}

bool settings_read(struct settings *settings, const struct architecture *architecture,
                   const cJSON *config, struct error *error)
{
    static const char *const objects[] = {"rope_scaling", "rope_parameters"};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (json_member(config, objects[i]) && !cJSON_IsObject(json_member(config, objects[i])))
            return fail(error, MALFORMED_BODY, "%s in config.json must be an object", objects[i]);
    *settings = (struct settings){{value_of, 1}, .error = error};
    for (size_t i = 0; i < MOST_TABLES; i++)
        add_table(settings, architecture->settings[i], config);
    if (!check_setting(settings, &settings->of[place_of(settings, bytes_of("num_hidden_layers"))],
                       0))
        return false;
    settings->variables.layers = (size_t)settings_value(settings, "num_hidden_layers", 0);
    for (size_t i = 0; i < settings->count; i++) {
        size_t layers = settings->of[i].spec->is_by_layer ? settings->variables.layers : 1;
        for (size_t layer = 0; layer < layers; layer++)
            if (!check_setting(settings, &settings->of[i], layer))
                return false;
    }
    return true;
}

static bool is_known(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++)
        if (!settings->of[i].spec->is && !strcmp(name, member_name(settings->of[i].spec)))
            return true;
    return is_one_of_words(bytes_of(name), harmless_settings);
}

bool settings_check_all_known(const struct settings *settings, const cJSON *config)
{
    for (const cJSON *member = config->child; member; member = member->next)
        if (!cJSON_IsNull(member) && !is_known(settings, member->string))
            return fail(settings->error, MALFORMED_BODY,
                        "config.json has the setting %s, which the family that --model-type names "
                        "does not know; "
                        "if it changes nothing that the model computes, remove it",
                        quoted(bytes_of(member->string)).text);
    return true;
}

void settings_write(const struct settings *settings, struct gguf_writer *writer)
{
    for (const struct found_setting *setting = settings->of;
         setting < settings->of + settings->count; setting++) {
        const struct setting *spec = setting->spec;
        if (!applies(settings, spec, 0) || (spec->has_key_if_given && !given_value(setting, 0)))
            continue;
        double value = read_value(settings, setting, 0);
        FOR_EACH_WORD (key, spec->key) {
            if (spec->kind == WORD)
                gguf_add_text(writer, as_string(key).text, word_with(spec, value));
            else
                gguf_add_number(writer, as_string(key).text, kinds[spec->kind].type, value);
        }
    }
}
