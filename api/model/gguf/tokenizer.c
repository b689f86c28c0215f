#include "api/model/gguf/tokenizer.h"

#include "api/model/gguf/added_tokens.h"
#include "api/model/gguf/chat_templates.h"
#include "api/model/gguf/sentencepiece.h"
#include "api/model/gguf/tokenizer_rules.h"
#include "api/model/module_names.h"

enum special { BOS, EOS, UNKNOWN, SEPARATOR, PADDING, MASK, SPECIALS };

static const struct {
    const char *token, *id, *adds; /* members of tokenizer_config.json and config.json */
    const char *key;
} specials[SPECIALS] = {
    {"bos_token", "bos_token_id", "add_bos_token", "bos_token_id"},
    {"eos_token", "eos_token_id", "add_eos_token", "eos_token_id"},
    {"unk_token", "unk_token_id", NULL, "unknown_token_id"},
    {"sep_token", "sep_token_id", "add_sep_token", "seperator_token_id"}, /* so spelt in GGUF */
    {"pad_token", "pad_token_id", NULL, "padding_token_id"},
    {"mask_token", "mask_token_id", NULL, "mask_token_id"},
};

struct tokenizer {
    struct description *description;
    struct vocabulary vocabulary;
    const cJSON *config;
    struct bytes texts[SPECIALS];
    enum { UNSAID, NOT_ADDED, ADDED } additions[SPECIALS]; /* to every text */
};

static struct bytes special_in(const cJSON *piece)
{
    return json_text_of(json_member(piece, "SpecialToken"), "id");
}

/* llama.cpp can put one token before a text, and the end-of-text token after the text. */
static bool read_template(struct tokenizer *tokenizer, const cJSON *step)
{
    const cJSON *single = json_member(step, "single"), *pair = json_member(step, "pair");
    int count = cJSON_GetArraySize(single);
    struct bytes first = special_in(cJSON_GetArrayItem(single, 0)),
                 last = special_in(cJSON_GetArrayItem(single, count - 1));
    if (count != 1 + (first.size > 0) + (last.size > 0) ||
        (last.size && !same_bytes(last, tokenizer->texts[EOS])))
        return false;
    if (first.size) {
        tokenizer->texts[BOS] = first;
        tokenizer->additions[BOS] = ADDED;
    }
    if (last.size)
        tokenizer->additions[EOS] = ADDED;
    struct bytes between = special_in(cJSON_GetArrayItem(pair, 1 + (first.size > 0)));
    if (between.size) {
        bool separates = same_bytes(between, tokenizer->texts[SEPARATOR]) ||
                         same_bytes(between, tokenizer->texts[EOS]);
        tokenizer->additions[SEPARATOR] = separates && !last.size ? ADDED : NOT_ADDED;
    }
    return true;
}

static bool read_post_processor(struct tokenizer *tokenizer)
{
    for (const cJSON *step = first_step(tokenizer->vocabulary.post_processor, "processors"); step;
         step = step->next) {
        if (step_has_type(step, "ByteLevel")) {
            for (enum special special = BOS; special <= EOS; special++)
                if (tokenizer->additions[special] == UNSAID)
                    tokenizer->additions[special] = NOT_ADDED;
        } else if (!step_has_type(step, "TemplateProcessing") || !read_template(tokenizer, step)) {
            return false;
        }
    }
    return true;
}

static void read_special_texts(struct tokenizer *tokenizer)
{
    struct bytes *texts = tokenizer->texts;
    for (enum special special = 0; special < SPECIALS; special++)
        texts[special] = named_token(json_member(tokenizer->config, specials[special].token));
    /* An encoder's tokenizer has other names for a text's two ends. */
    if (!texts[BOS].size)
        texts[BOS] = named_token(json_member(tokenizer->config, "cls_token"));
    if (!texts[EOS].size)
        texts[EOS] = texts[SEPARATOR];
}

static void add_flag(struct tokenizer *tokenizer, const char *member, const char *key)
{
    const cJSON *flag = json_member(tokenizer->config, member);
    if (cJSON_IsBool(flag))
        gguf_add_number(&tokenizer->description->keys, key, GGUF_BOOL, cJSON_IsTrue(flag));
}

/* The first of a member that is an id, or a list of ids. Null if there is none. */
static const cJSON *first_id(const cJSON *config, const char *name)
{
    const cJSON *ids = json_member(config, name);
    return cJSON_IsArray(ids) ? ids->child : ids;
}

/* A model with a tower may have a token's id at the top of config.json, or in text_config. */
static const cJSON *config_with(const struct description *description, const char *member)
{
    return json_member(description->facts->config, member) ? description->facts->config
                                                           : description->config;
}

static bool is_id(const struct tokenizer *tokenizer, double id)
{
    return id >= 0 && id < (double)tokenizer->description->vocabulary_size &&
           id == (double)(size_t)id;
}

/* NO_INDEX if the model has no such token. */
static size_t id_of(const struct tokenizer *tokenizer, enum special special)
{
    size_t found = vocabulary_find_added(&tokenizer->vocabulary, tokenizer->texts[special]);
    const cJSON *config = config_with(tokenizer->description, specials[special].id);
    double id = cJSON_GetNumberValue(first_id(config, specials[special].id));
    return found == NO_INDEX && is_id(tokenizer, id) ? (size_t)id : found;
}

static void write_specials(struct tokenizer *tokenizer)
{
    struct description *description = tokenizer->description;
    /* Without this key, llama.cpp and Ollama guess, and may put a token before each text. */
    const cJSON *adds_first = json_member(tokenizer->config, specials[BOS].adds);
    bool is_added =
        adds_first ? cJSON_IsTrue(adds_first) : tokenizer->vocabulary.kind == SENTENCEPIECE_MODEL;
    if (tokenizer->additions[BOS] == UNSAID)
        tokenizer->additions[BOS] = is_added ? ADDED : NOT_ADDED;
    for (enum special special = 0; special < SPECIALS; special++) {
        size_t id = id_of(tokenizer, special);
        if (id != NO_INDEX)
            gguf_add_number(&description->keys, specials[special].key, GGUF_UINT32, (double)id);
        if (tokenizer->additions[special] != UNSAID)
            gguf_add_number(&description->keys, specials[special].adds, GGUF_BOOL,
                            tokenizer->additions[special] == ADDED);
        else if (specials[special].adds)
            add_flag(tokenizer, specials[special].adds, specials[special].adds);
    }
}

/* transformers stops at every eos_token_id. llama.cpp has two more keys, and a list of texts. */
static bool write_further_ends(struct tokenizer *tokenizer)
{
    static const char *const keys[] = {"eot_token_id", "eom_token_id"};
    static const char known_ends[] =
        "<|eot_id|> <|eom_id|> <|im_end|> <|endoftext|> <|end_of_text|> <|return|> <|call|> "
        "<end_of_turn> <eos> <turn|> <|tool_response>";
    struct description *description = tokenizer->description;
    const cJSON *config = description->generation_config;
    if (!json_member(config, specials[EOS].id))
        config = config_with(description, specials[EOS].id);
    bool is_list = cJSON_IsArray(json_member(config, specials[EOS].id));
    size_t written[COUNT_OF(keys)] = {NO_INDEX, NO_INDEX}, count = 0;
    for (const cJSON *end = first_id(config, specials[EOS].id); end;
         end = is_list ? end->next : NULL) {
        if (!cJSON_IsNumber(end))
            return refuse_folder(description,
                                 "eos_token_id must be a token's id, or a list of them");
        if (!is_id(tokenizer, end->valuedouble))
            continue; /* the model cannot write it */
        size_t id = (size_t)end->valuedouble;
        struct bytes text = vocabulary_text(&tokenizer->vocabulary, id);
        if (id == id_of(tokenizer, EOS) || id == written[0] || id == written[1] ||
            is_one_of_words(text, known_ends))
            continue;
        if (count == COUNT_OF(keys)) {
            add_note(description,
                     "The token %s will not end a reply, as GGUF has room for only three that do\n",
                     quoted(text).text);
            continue;
        }
        gguf_add_number(&description->keys, keys[count], GGUF_UINT32, (double)id);
        written[count++] = id;
    }
    return true;
}

static void write_rules(struct tokenizer *tokenizer, struct tokenizer_rules rules)
{
    struct description *description = tokenizer->description;
    gguf_add_text(&description->keys, "model", bytes_of(rules.model));
    gguf_add_text(&description->keys, "pre", bytes_of(rules.pre));
    if (has_pieces(&tokenizer->vocabulary))
        gguf_add_number(&description->keys, "add_space_prefix", GGUF_BOOL, rules.adds_space);
    else if (description->architecture->states_space_prefix)
        add_flag(tokenizer, "add_prefix_space", "add_space_prefix");
    add_flag(tokenizer, "clean_up_tokenization_spaces", "clean_spaces");
    if (rules.composes)
        gguf_add_number(&description->keys, "normalizer.nfc", GGUF_BOOL, true);
    if (rules.adds_space && rules.adds_space_once)
        add_note(description, "llama.cpp puts a space before the text after each special token, as "
                              "SentencePiece does, and this tokenizer only before the first\n");
}

static bool describe(struct tokenizer *tokenizer)
{
    struct description *description = tokenizer->description;
    struct vocabulary *vocabulary = &tokenizer->vocabulary;
    tokenizer->config =
        read_folder_json(description, "tokenizer_config.json", keep_tokenizer_settings);
    if (description->scratch->error->code || !vocabulary_read(vocabulary, description) ||
        !read_sentencepiece(vocabulary, description))
        return false;
    read_special_texts(tokenizer);
    struct tokenizer_rules rules = rules_of(vocabulary, tokenizer->config);
    if (!rules.model || !read_post_processor(tokenizer))
        return refuse_folder(description, "the tokenizer has rules that quantd does not know; it "
                                          "knows SentencePiece's BPE, and the byte-level "
                                          "BPE of the families in its manual" BY_LLAMA_CPP);
    if (!add_tokens(vocabulary, description, tokenizer->config))
        return false;
    description->keys.prefix = "tokenizer.ggml.";
    write_rules(tokenizer, rules);
    vocabulary_write(vocabulary, description, !rules.adds_space);
    write_specials(tokenizer);
    if (!write_further_ends(tokenizer))
        return false;
    describe_chat_templates(description, tokenizer->config);
    return !description->scratch->error->code;
}

bool describe_tokenizer(struct description *description)
{
    struct tokenizer tokenizer = {.description = description};
    bool ok = describe(&tokenizer);
    vocabulary_free(&tokenizer.vocabulary, description->scratch);
    return ok;
}
