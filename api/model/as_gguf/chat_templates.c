#include "api/model/as_gguf/chat_templates.h"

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
    int count = scandir(path_in(description->facts->folder, MORE_TEMPLATES).text, &entries,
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

static void find_templates(struct templates *templates, const cJSON *tokenizer_config)
{
    struct bytes file = read_folder_text(templates->description, "chat_template" SUFFIX);
    if (file.data) {
        templates->are_files = true;
        add_template(templates, bytes_of("default"), file);
        add_further_files(templates);
        return;
    }
    const cJSON *own_file = read_folder_json(templates->description, "chat_template.json");
    const cJSON *given = json_member(own_file ? own_file : tokenizer_config, "chat_template");
    if (cJSON_IsString(given))
        add_template(templates, bytes_of("default"), bytes_of(given->valuestring));
    if (!cJSON_IsArray(given))
        return;
    for (const cJSON *item = given->child; item; item = item->next)
        add_template(templates, json_text_of(item, "name"), json_text_of(item, "template"));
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
