#include "api/model/gguf/tokenizer.h"

#include "api/model/gguf/added_tokens.h"
#include "api/model/gguf/chat_templates.h"
#include "api/model/module_names.h"

#define SPLIT_WITH(digits)                                               \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/*
 * llama.cpp has each set of rules built in, under a name. A wrong name cuts text differently and
 * says nothing, so only rules that are the very same are taken.
 */
static const struct rules {
    const char *name;
    const char *split; /* a pattern that cuts the text first, or null for GPT-2's own at the end */
    bool parts_digits, ignores_merges, may_compose; /* the last is Unicode's NFC */
} known_rules[] = {
    {"llama-bpe", SPLIT_WITH("\\p{N}{1,3}"), false, true, false},
    {"smaug-bpe", SPLIT_WITH("\\p{N}{1,3}"), false, false, false},
    {"qwen2", SPLIT_WITH("\\p{N}"), false, false, true},
    {"smollm", NULL, true, false, false},
    {"gpt-2", NULL, false, false, false},
};

static bool has_type(const cJSON *step, const char *type)
{
    return same_bytes(json_text_of(step, "type"), bytes_of(type));
}

/* The first step of what may be a sequence. Its `next` leads to any others. */
static const cJSON *first_step(const cJSON *steps, const char *list)
{
    return has_type(steps, "Sequence") ? cJSON_GetArrayItem(json_member(steps, list), 0) : steps;
}

static bool composes(const struct vocabulary *vocabulary)
{
    const cJSON *step = first_step(vocabulary->normalizer, "normalizers");
    return has_type(step, "NFC") && !step->next;
}

static bool parts_each_digit(const cJSON *step)
{
    return has_type(step, "Digits") && cJSON_IsTrue(json_member(step, "individual_digits"));
}

static bool splits_by(const cJSON *step, const char *pattern)
{
    if (!has_type(step, "Split") || cJSON_IsTrue(json_member(step, "invert")))
        return false;
    return same_bytes(json_text_of(json_member(step, "pattern"), "Regex"), bytes_of(pattern)) &&
           bytes_is(json_text_of(step, "behavior"), "Isolated");
}

static bool follows_rules(const struct vocabulary *vocabulary, const struct rules *rules)
{
    if (vocabulary->ignores_merges != rules->ignores_merges)
        return false;
    bool normalizes = first_step(vocabulary->normalizer, "normalizers");
    if (normalizes && !(rules->may_compose && composes(vocabulary)))
        return false;
    const cJSON *step = first_step(vocabulary->pre_tokenizer, "pretokenizers");
    if (rules->parts_digits && !parts_each_digit(step))
        return false;
    if (rules->split && !splits_by(step, rules->split))
        return false;
    if (rules->parts_digits || rules->split)
        step = step->next;
    if (!has_type(step, "ByteLevel") || step->next ||
        cJSON_IsTrue(json_member(step, "add_prefix_space")))
        return false;
    bool uses_own_pattern = !cJSON_IsFalse(json_member(step, "use_regex"));
    return uses_own_pattern == !rules->split;
}

static const struct rules *rules_of(const struct vocabulary *vocabulary)
{
    for (const struct rules *rules = known_rules; rules < known_rules + COUNT_OF(known_rules);
         rules++)
        if (vocabulary->is_byte_level_bpe && follows_rules(vocabulary, rules))
            return rules;
    return NULL;
}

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
        if (has_type(step, "ByteLevel")) {
            for (enum special special = BOS; special <= EOS; special++)
                if (tokenizer->additions[special] == UNSAID)
                    tokenizer->additions[special] = NOT_ADDED;
        } else if (!has_type(step, "TemplateProcessing") || !read_template(tokenizer, step)) {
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

static bool is_id(const struct tokenizer *tokenizer, double id)
{
    return id >= 0 && id < (double)tokenizer->description->vocabulary_size &&
           id == (double)(size_t)id;
}

/* NO_INDEX if the model has no such token. */
static size_t id_of(const struct tokenizer *tokenizer, enum special special)
{
    size_t found = vocabulary_find_added(&tokenizer->vocabulary, tokenizer->texts[special]);
    double id =
        cJSON_GetNumberValue(first_id(tokenizer->description->facts->config, specials[special].id));
    return found == NO_INDEX && is_id(tokenizer, id) ? (size_t)id : found;
}

static void write_specials(struct tokenizer *tokenizer)
{
    struct description *description = tokenizer->description;
    /* Without this key, llama.cpp and Ollama guess, and may put a token before each text. */
    if (tokenizer->additions[BOS] == UNSAID)
        tokenizer->additions[BOS] =
            cJSON_IsTrue(json_member(tokenizer->config, specials[BOS].adds)) ? ADDED : NOT_ADDED;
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
        config = description->facts->config;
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

static bool describe(struct tokenizer *tokenizer)
{
    struct description *description = tokenizer->description;
    tokenizer->config =
        read_folder_json(description, "tokenizer_config.json", keep_tokenizer_settings);
    if (description->scratch->error->code || !vocabulary_read(&tokenizer->vocabulary, description))
        return false;
    read_special_texts(tokenizer);
    const struct rules *rules = rules_of(&tokenizer->vocabulary);
    if (!rules || !read_post_processor(tokenizer))
        return refuse_folder(description, TOKENIZER_FILE
                             " has rules that quantd does not know; it knows the byte-level BPE of "
                             "Llama 3, SmolLM, Qwen2 and GPT-2" BY_LLAMA_CPP);
    if (!add_tokens(&tokenizer->vocabulary, description, tokenizer->config))
        return false;
    description->keys.prefix = "tokenizer.ggml.";
    gguf_add_text(&description->keys, "model", bytes_of("gpt2"));
    gguf_add_text(&description->keys, "pre", bytes_of(rules->name));
    vocabulary_write(&tokenizer->vocabulary, description);
    write_specials(tokenizer);
    if (!write_further_ends(tokenizer))
        return false;
    if (description->architecture->states_space_prefix)
        add_flag(tokenizer, "add_prefix_space", "add_space_prefix");
    add_flag(tokenizer, "clean_up_tokenization_spaces", "clean_spaces");
    if (composes(&tokenizer->vocabulary))
        gguf_add_number(&description->keys, "normalizer.nfc", GGUF_BOOL, true);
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
