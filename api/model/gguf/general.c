#include "api/model/gguf/general.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>

#include "api/base/file.h"
#include "api/model/gguf/card.h"
#include "api/model/module_names.h"

/* In the hub's cache, a folder is models--OWNER--NAME/snapshots/HASH. */
static struct bytes repository_name(char *path)
{
    const char *own_name = basename(path), *parent = dirname(path);
    const char *repository = ends_with(parent, "/snapshots") ? basename(dirname(path)) : "";
    const char *owner = strstr(repository, "--"), *name = owner ? strstr(owner + 2, "--") : NULL;
    return bytes_of(name ? name + 2 : own_name);
}

static struct file_path name_of_model(const struct model_facts *facts)
{
    struct file_path real;
    const char *folder = facts->adapter ? facts->adapter->path : facts->folder;
    return title_of(realpath(folder, real.text) ? repository_name(real.text) : bytes_of(""));
}

bool is_named_phi3(struct bytes name)
{
    return bytes_contain(name, "phi-3") || bytes_contain(name, "phi3");
}

/* Makes is_named_phi3() true of the name if the tokenizer strips spaces so, and else false. */
static struct file_path name_for_tokenizer(const char *name, bool strips)
{
    struct file_path result;
    struct writer writer = WRITER_ON(result.text);
    for (struct bytes rest = bytes_of(name); rest.size;) {
        struct bytes start = rest;
        if (bytes_drop_prefix(&rest, "phi3") || bytes_drop_prefix(&rest, "phi 3")) {
            write_bytes(&writer, bytes_take(&start, strlen("phi")));
            write_text(&writer, strips ? "-3" : " 3");
        } else {
            write_bytes(&writer, bytes_take(&rest, 1));
        }
    }
    if (strips && !is_named_phi3(bytes_of(result.text)))
        write_text(&writer, " (Phi-3)");
    return result;
}

/* The first of a text's lines that starts so. Empty if there is none. */
static struct bytes line_with(struct bytes text, const char *start)
{
    while (text.size) {
        struct bytes line = bytes_split(&text, '\n');
        if (bytes_drop_prefix(&line, start))
            return line;
    }
    return bytes_of("");
}

/* A reranker may have the very files of a language model, and only its name or card tells it. */
static bool check_use(struct description *description, const char *name)
{
    if (!description->architecture->other_uses)
        return true;
    struct bytes card = read_folder_text(description, "README.md");
    const struct bytes hints[] = {bytes_of(name),
                                  json_text_of(description->facts->config, "_name_or_path"),
                                  line_with(card, "pipeline_tag:"), line_with(card, "# ")};
    FOR_EACH_WORD (use, description->architecture->other_uses) {
        for (size_t i = 0; i < COUNT_OF(hints); i++)
            if (bytes_contain(hints[i], as_string(use).text))
                return refuse_folder(description,
                                     "the model's name or card says %s, and quantd writes GGUF "
                                     "only of language models" BY_LLAMA_CPP,
                                     as_string(use).text);
    }
    return true;
}

/* These files change what the weights compute, and the script writes keys for them. */
static bool check_files(const struct description *description)
{
    static const char *const files[][2] = {
        {"modules.json", "it embeds, and quantd writes GGUF only of language models"},
        {"embedding_config.json", "it embeds, and quantd writes GGUF only of language models"},
        {"hadamard_packing.json", "its weights are rotated, which quantd cannot tell llama.cpp"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (file_exists(description->facts->folder, files[i][0]))
            return refuse_folder(description, "the model has a %s, so %s" BY_LLAMA_CPP, files[i][0],
                                 files[i][1]);
    return true;
}

/* Another class than the family's may compute anything from the same tensors. */
static bool check_classes(const struct description *description, bool checks_class)
{
    const cJSON *classes = json_member(description->facts->config, "architectures");
    if (classes && !cJSON_IsArray(classes))
        return refuse_folder(description, "architectures in config.json must be a list");
    for (const cJSON *item = classes ? classes->child : NULL; item; item = item->next) {
        struct bytes class = bytes_of(cJSON_GetStringValue(item));
        if (is_one_of_words(class, description->architecture->classes))
            continue;
        if (!bytes_end_with(class, "ForCausalLM"))
            return refuse_folder(
                description,
                "the model is a %s, and quantd writes GGUF only of language models" BY_LLAMA_CPP,
                quoted(class).text);
        if (checks_class)
            return refuse_folder(
                description,
                "architectures in config.json has the class %s, which is not one of this family's; "
                "if it computes what they do, add --model-type %.*s",
                quoted(class).text, (int)strcspn(description->architecture->model_types, " "),
                description->architecture->model_types);
    }
    return true;
}

static bool describe_sampling(struct description *description)
{
    /* Of the rows for one key, which stand together, the first that is given counts. */
    static const struct {
        const char *member, *key;
        enum gguf_value_type type;
    } rows[] = {
        {"top_k", "top_k", GGUF_INT32},
        {"top_p", "top_p", GGUF_FLOAT32},
        {"min_p", "min_p", GGUF_FLOAT32},
        {"temperature", "temp", GGUF_FLOAT32},
        {"penalty_repeat", "penalty_repeat", GGUF_FLOAT32},
        {"repetition_penalty", "penalty_repeat", GGUF_FLOAT32},
        {"penalty_last_n", "penalty_last_n", GGUF_INT32},
        {"xtc_probability", "xtc_probability", GGUF_FLOAT32},
        {"xtc_threshold", "xtc_threshold", GGUF_FLOAT32},
        {"mirostat", "mirostat", GGUF_INT32},
        {"mirostat_tau", "mirostat_tau", GGUF_FLOAT32},
        {"mirostat_eta", "mirostat_eta", GGUF_FLOAT32},
    };
    const cJSON *config = description->generation_config;
    description->keys.prefix = "general.sampling.";
    if (json_text_of(config, "sequence").size)
        gguf_add_text(&description->keys, "sequence", json_text_of(config, "sequence"));
    const char *added = "";
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const cJSON *value = json_member(config, rows[i].member);
        if (!value || !strcmp(rows[i].key, added))
            continue;
        if (!isfinite(cJSON_GetNumberValue(value)))
            return refuse_folder(description, "%s in generation_config.json must be a number",
                                 rows[i].member);
        gguf_add_number(&description->keys, rows[i].key, rows[i].type, value->valuedouble);
        added = rows[i].key;
    }
    return !description->scratch->error->code;
}

bool check_is_language_model(struct description *description, bool checks_class)
{
    return check_classes(description, checks_class) && check_files(description) &&
           check_use(description, name_of_model(description->facts).text);
}

bool describe_general(struct description *description)
{
    struct gguf_writer *keys = &description->keys;
    struct file_path name =
        name_for_tokenizer(name_of_model(description->facts).text, description->strips_as_phi3);
    keys->prefix = "general.";
    gguf_add_text(keys, "type", bytes_of("model"));
    gguf_add_text(keys, "name", bytes_of(name.text));
    describe_card(description);
    return describe_sampling(description);
}
