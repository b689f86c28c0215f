#include "api/model/gguf/added_tokens.h"

#include <stdlib.h>

#include "api/model/module_names.h"

struct bytes named_token(const cJSON *token)
{
    return bytes_of(
        cJSON_GetStringValue(cJSON_IsObject(token) ? json_member(token, "content") : token));
}

/* Each token is an object, with its id as a member or as the object's key. */
static bool add_described(struct vocabulary *vocabulary, struct description *description,
                          const cJSON *tokens)
{
    for (const cJSON *token = tokens ? tokens->child : NULL; token; token = token->next) {
        double id = token->string ? strtod(token->string, NULL) : json_number_or(token, "id", -1);
        if (!vocabulary_add_token(vocabulary, description, id, named_token(token).data,
                                  cJSON_IsTrue(json_member(token, "special"))))
            return false;
    }
    return true;
}

static enum member_fate keep_numbers(struct json_item member)
{
    return is_one_of(member.value.data[0], "[{") ? DROPPED : KEPT;
}

/* added_tokens.json gives each text its id. Most of them are in tokenizer.json too. */
static bool add_from_old_file(struct vocabulary *vocabulary, struct description *description)
{
    const cJSON *ids = read_folder_json(description, "added_tokens.json", keep_numbers);
    for (const cJSON *id = ids ? ids->child : NULL; id; id = id->next)
        if (!vocabulary_add_token(vocabulary, description, cJSON_GetNumberValue(id), id->string,
                                  false))
            return false;
    return !description->scratch->error->code;
}

/* A special token that the vocabulary lacks is skipped if the model has no row left for it. */
static bool mark_special(struct vocabulary *vocabulary, struct description *description,
                         const cJSON *token)
{
    struct bytes text = named_token(token);
    if (!text.size || is_one_of_words(text, description->architecture->idle_tokens) ||
        vocabulary_set_type(vocabulary, text, CONTROL) || !vocabulary_has_spare_ids(vocabulary))
        return true;
    return refuse_folder(description,
                         "the special token %s has no id in the tokenizer's files" BY_LLAMA_CPP,
                         quoted(text).text);
}

/* A member such as `eos_token` names one token, and `extra_special_tokens` several. */
static bool mark_specials_of(struct vocabulary *vocabulary, struct description *description,
                             const cJSON *file)
{
    for (const cJSON *member = cJSON_IsObject(file) ? file->child : NULL; member;
         member = member->next) {
        if (ends_with(member->string, "_token") && !mark_special(vocabulary, description, member))
            return false;
        if (!ends_with(member->string, "_special_tokens"))
            continue;
        for (const cJSON *token = member->child; token; token = token->next)
            if (!mark_special(vocabulary, description, token))
                return false;
    }
    return !description->scratch->error->code;
}

/* In a model named Phi-3, llama.cpp has all added tokens but three take the spaces after them. */
static bool strips_as_phi3(const cJSON *tokens)
{
    size_t named = 0;
    for (const cJSON *token = tokens ? tokens->child : NULL; token; token = token->next) {
        bool is_spared = is_one_of_words(named_token(token), "<unk> <s> <|endoftext|>");
        if (cJSON_IsTrue(json_member(token, "lstrip")) ||
            cJSON_IsTrue(json_member(token, "rstrip")) == is_spared)
            return false;
        named += is_spared || bytes_is(named_token(token), "</s>");
    }
    return named == 4; /* llama.cpp fails to load the model without any of these */
}

/* GGUF has no key for a token that takes the spaces beside it. */
static void note_stripping(struct description *description, const cJSON *tokens)
{
    enum { MOST_NAMED = 8 };
    size_t count = 0;
    for (const cJSON *token = tokens ? tokens->child : NULL; token; token = token->next) {
        bool strips = cJSON_IsTrue(json_member(token, "lstrip")) ||
                      cJSON_IsTrue(json_member(token, "rstrip"));
        if (strips && count++ < MOST_NAMED)
            add_note(description, "%s%s",
                     count > 1 ? ", " : "llama.cpp will ignore the lstrip or rstrip of ",
                     quoted(named_token(token)).text);
    }
    if (count > MOST_NAMED)
        add_note(description, " and %zu more tokens", count - MOST_NAMED);
    if (count)
        add_note(description, ", and so keep the spaces beside them\n");
}

enum member_fate keep_tokenizer_settings(struct json_item member)
{
    static const char *const endings[] = {
        "_token",        "_special_tokens",  "added_tokens_decoder",
        "chat_template", "add_prefix_space", "clean_up_tokenization_spaces"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (bytes_end_with(member.key, endings[i]))
            return KEPT;
    return DROPPED;
}

bool add_tokens(struct vocabulary *vocabulary, struct description *description, const cJSON *config)
{
    /* This list took the place of two older files, which transformers reads only without it. */
    const cJSON *decoder = json_member(config, "added_tokens_decoder");
    if (!decoder && !add_from_old_file(vocabulary, description))
        return false;
    if (!add_described(vocabulary, description, vocabulary->added_tokens) ||
        !add_described(vocabulary, description, decoder) ||
        !vocabulary_index(vocabulary, description) ||
        !vocabulary_check_merges(vocabulary, description))
        return false;
    if (!mark_specials_of(vocabulary, description, config))
        return false;
    if (!decoder && !mark_specials_of(vocabulary, description,
                                      read_folder_json(description, "special_tokens_map.json",
                                                       keep_tokenizer_settings)))
        return false;
    FOR_EACH_WORD (text, description->architecture->shown_tokens)
        vocabulary_set_type(vocabulary, text, USER_DEFINED);
    if (has_pieces(vocabulary) && !vocabulary_mark_bytes(vocabulary, description))
        return false;
    const cJSON *added = decoder ? decoder : vocabulary->added_tokens;
    description->strips_as_phi3 = strips_as_phi3(added);
    if (!description->strips_as_phi3)
        note_stripping(description, added);
    return vocabulary_restore_spaces(vocabulary, description);
}
