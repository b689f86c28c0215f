#include "api/model/gguf/card.h"

#include <ctype.h>
#include <stdio.h>
#include <yaml.h>

#include "api/model/module_names.h"

enum { DEEPEST = 32 }; /* libyaml's time grows with the square of the nesting */
enum field_form { JOINED, LIST, MODELS };

/* Values of the members with one key add up. */
static const struct {
    const char *members, *key;
    enum field_form form;
} fields[] = {
    {"license", "license", JOINED},           {"license_name", "license.name", JOINED},
    {"license_link", "license.link", JOINED}, {"base_model base_models", "base_model", MODELS},
    {"tags pipeline_tag", "tags", LIST},      {"language languages", "languages", LIST},
};
enum { FIELDS = COUNT_OF(fields) };

struct values {
    struct buffer texts; /* each with a NUL after it */
    size_t count;
};

struct file_path title_of(struct bytes name)
{
    struct file_path title;
    struct writer writer = WRITER_ON(title.text);
    for (bool is_text = is_utf8(name); is_text && name.size;) {
        char *start = title.text + writer.size;
        write_bytes(&writer, bytes_split(&name, '-'));
        if (*start && !strpbrk(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
            !(*start == 'v' && is_digit(start[1])))
            *start = (char)toupper((unsigned char)*start);
        write_text(&writer, name.size ? " " : "");
    }
    return title;
}

/* The text between two lines of dashes at the card's start. Empty if there is none. */
static struct bytes front_matter(struct bytes card)
{
    card = bytes_trim(card);
    if (!bytes_is(bytes_trim(bytes_split(&card, '\n')), "---"))
        return bytes_of("");
    for (struct bytes rest = card; rest.size;) {
        struct bytes line = bytes_split(&rest, '\n');
        if (!is_space(*line.data) && bytes_is(bytes_trim(line), "---"))
            return (struct bytes){card.data, (size_t)(line.data - card.data)};
    }
    return card;
}

/* Where the parser is within the mapping at the top. */
struct place {
    size_t depth, field;
    bool is_in_value, is_in_mapping;
};

/* Keeps a scalar that is a field's value, or an entry of a field's list. */
static void take_event(struct place *place, const yaml_event_t *event, struct account *account,
                       struct values values[FIELDS])
{
    yaml_event_type_t type = event->type;
    bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT,
         closes = type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
    if (opens && place->depth == 1)
        place->is_in_mapping = type == YAML_MAPPING_START_EVENT;
    place->depth += (size_t)opens - closes;
    struct bytes text =
        bytes_of(type == YAML_SCALAR_EVENT ? (const char *)event->data.scalar.value : NULL);
    if (place->depth == 1 && !place->is_in_value) {
        for (place->field = 0;
             place->field < FIELDS && !is_one_of_words(text, fields[place->field].members);)
            place->field++;
    } else if (text.size && !is_one_of_words(text, "null ~") && place->field < FIELDS &&
               (place->depth == 1 || (place->depth == 2 && !place->is_in_mapping))) {
        buffer_append(account, &values[place->field].texts,
                      (struct bytes){text.data, text.size + 1});
        values[place->field].count++;
    }
    if (place->depth == 1 && !opens)
        place->is_in_value = !place->is_in_value;
}

/* Gives the reason why the text cannot be read, or null. */
static const char *read_values(struct bytes text, struct account *account,
                               struct values values[FIELDS])
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return "there is not enough memory";
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.size);
    struct place place = {.field = FIELDS};
    yaml_event_t event;
    while (place.depth < DEEPEST && yaml_parser_parse(&parser, &event) &&
           event.type != YAML_NO_EVENT) {
        take_event(&place, &event, account, values);
        yaml_event_delete(&event);
    }
    const char *problem = place.depth == DEEPEST ? "it is nested too deep" : parser.problem;
    yaml_parser_delete(&parser);
    return problem;
}

/* A model is named as ORGANIZATION/NAME. A path on somebody's disk is no such name. */
static void write_models(struct gguf_writer *keys, const char *field, struct bytes texts)
{
    char key[64];
    size_t count = 0;
    while (texts.size) {
        struct bytes name = bytes_split(&texts, '\0'), organization = bytes_of("");
        if (strchr(name.data, '/'))
            organization = bytes_split(&name, '/');
        if (strchr(name.data, '/') || !name.size)
            continue;
        snprintf(key, sizeof key, "%s.%zu.name", field, count);
        gguf_add_text(keys, key, bytes_of(title_of(name).text));
        snprintf(key, sizeof key, "%s.%zu.organization", field, count++);
        if (organization.size && *organization.data != '.')
            gguf_add_text(keys, key, bytes_of(title_of(organization).text));
    }
    snprintf(key, sizeof key, "%s.count", field);
    if (count)
        gguf_add_number(keys, key, GGUF_UINT32, (double)count);
}

static void write_field(struct gguf_writer *keys, size_t field, struct values *values)
{
    struct bytes texts = buffer_bytes(&values->texts);
    if (fields[field].form == MODELS) {
        write_models(keys, fields[field].key, texts);
    } else if (fields[field].form == LIST) {
        gguf_add_array(keys, fields[field].key, GGUF_STRING, values->count);
        while (texts.size)
            gguf_put_string(keys, bytes_split(&texts, '\0'));
    } else {
        for (size_t i = 0; i < texts.size; i++)
            if (!texts.data[i])
                values->texts.data[i] = ',';
        gguf_add_text(keys, fields[field].key, (struct bytes){texts.data, texts.size - 1});
    }
}

void describe_card(struct description *description)
{
    struct error error = {0};
    struct account account = {.budget = description->scratch->budget, .error = &error};
    struct buffer card = {0};
    struct values values[FIELDS] = {0};
    const char *problem = NULL;
    if (file_exists(description->facts->folder, "README.md") &&
        file_read(&account, path_in(description->facts->folder, "README.md").text, &card)) {
        struct bytes text = buffer_bytes(&card);
        bytes_drop_prefix(&text, UTF8_BOM);
        problem = read_values(front_matter(text), &account, values);
    }
    if (problem || error.code)
        add_note(description, "The model's card, README.md, was skipped: %s\n",
                 problem ? problem : error.message);
    for (size_t field = 0; field < FIELDS && !problem && !error.code; field++)
        if (values[field].count)
            write_field(&description->keys, field, &values[field]);
    account_close(&account);
}
