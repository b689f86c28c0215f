#include "api/model/gguf/chat_templates.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>

#include "api/base/file.h"

#define MORE_TEMPLATES "additional_chat_templates"
#define SUFFIX ".jinja"

enum { MOST_TEMPLATES = 32 };

struct templates {
    struct description *description;
    struct {
        char name[64];
        struct bytes text;
    } of[MOST_TEMPLATES];
    size_t count;
    bool are_files;
};

/* A name becomes part of a key, so it gets only letters and digits. A repeated one is skipped. */
static void add_template(struct templates *templates, struct bytes name, struct bytes text)
{
    if (templates->count == MOST_TEMPLATES) {
        error_set(templates->description->scratch->error, MALFORMED_BODY, NULL,
                  "the model has over %d chat templates", MOST_TEMPLATES);
        return;
    }
    struct writer writer = WRITER_ON(templates->of[templates->count].name);
    for (size_t i = 0; i < name.size; i++)
        write_bytes(&writer,
                    (struct bytes){isalnum((unsigned char)name.data[i]) ? &name.data[i] : "_", 1});
    for (size_t i = 0; i < templates->count; i++)
        if (!strcmp(templates->of[i].name, writer.data))
            return;
    if (!is_utf8(text))
        error_set(templates->description->scratch->error, MALFORMED_BODY, NULL,
                  "the chat template %s is not UTF-8", quoted(name).text);
    if (name.size && text.size)
        templates->of[templates->count++].text = text;
}

static int is_template_file(const struct dirent *entry)
{
    return ends_with(entry->d_name, SUFFIX);
}

static void add_further_files(struct templates *templates)
{
    struct description *description = templates->description;
    struct dirent **entries;
    int count = scandir(path_of_model_file(description->facts, MORE_TEMPLATES).text, &entries,
                        is_template_file, alphasort);
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        add_template(templates, (struct bytes){file, strlen(file) - strlen(SUFFIX)},
                     read_folder_text(description, path_in(MORE_TEMPLATES, file).text));
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
}

/* A string, an object of them by name, or a list of objects with `name` and `template`. */
static void add_from_json(struct templates *templates, const cJSON *given)
{
    bool is_one = given && !cJSON_IsArray(given) && !cJSON_IsObject(given);
    for (const cJSON *item = is_one || !given ? given : given->child; item;
         item = is_one ? NULL : item->next) {
        struct bytes name = bytes_of(is_one ? "default" : item->string);
        const cJSON *text = item;
        if (cJSON_IsArray(given)) {
            name = json_text_of(item, "name");
            text = json_member(item, "template");
        }
        if (!cJSON_IsString(text) || !name.size)
            error_set(templates->description->scratch->error, MALFORMED_BODY, NULL,
                      "chat_template must be a string, or several strings with names");
        add_template(templates, name, bytes_of(cJSON_GetStringValue(text)));
    }
}

static enum member_fate keep_template(struct json_item member)
{
    return bytes_is(member.key, "chat_template") ? KEPT : DROPPED;
}

/* In the order in which transformers' tokenizers look. Only its processors read the last file. */
static void find_templates(struct templates *templates, const cJSON *tokenizer_config)
{
    struct bytes file = read_folder_text(templates->description, "chat_template" SUFFIX);
    add_template(templates, bytes_of("default"), file.data ? file : bytes_of(""));
    add_further_files(templates);
    templates->are_files = file.data || templates->count;
    if (templates->are_files)
        return;
    const cJSON *config = tokenizer_config;
    if (!json_member(config, "chat_template"))
        config = read_folder_json(templates->description, "chat_template.json", keep_template);
    if (!config) /* an adapter's tokenizer may lack the template that its model has */
        config = read_json_at(
            templates->description,
            path_in(templates->description->facts->folder, "tokenizer_config.json").text,
            keep_template);
    add_from_json(templates, json_member(config, "chat_template"));
}

/* Python reads a text file's CRLF and CR as LF, and so do the programs that render its template. */
static struct bytes with_plain_line_ends(struct bytes text)
{
    char *out = (char *)text.data; /* it lies in the description's own buffer */
    size_t size = 0;
    while (text.size) {
        bool is_line_end = bytes_drop_prefix(&text, "\r\n") || bytes_drop_prefix(&text, "\r");
        out[size++] = *(is_line_end ? "\n" : bytes_take(&text, 1).data);
    }
    return (struct bytes){out, size};
}

void describe_chat_templates(struct description *description, const cJSON *tokenizer_config)
{
    struct templates templates = {.description = description};
    find_templates(&templates, tokenizer_config);
    struct gguf_writer *keys = &description->keys;
    size_t named = 0;
    for (size_t i = 0; i < templates.count; i++) {
        bool is_default = !strcmp(templates.of[i].name, "default");
        struct bytes text = templates.of[i].text;
        keys->prefix = is_default ? "tokenizer." : "tokenizer.chat_template.";
        gguf_add_text(keys, is_default ? "chat_template" : templates.of[i].name,
                      templates.are_files ? with_plain_line_ends(text) : text);
        named += !is_default;
    }
    keys->prefix = "tokenizer.";
    if (named)
        gguf_add_array(keys, "chat_templates", GGUF_STRING, named);
    for (size_t i = 0; i < templates.count; i++)
        if (strcmp(templates.of[i].name, "default") != 0)
            gguf_put_string(keys, bytes_of(templates.of[i].name));
}
