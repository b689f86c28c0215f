#include "api/model/gguf/tokenizer_rules.h"

#define CONTRACTIONS "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define THREE_DIGITS "\\p{N}{1,3}"
#define BY_LETTERS(digits) \
    CONTRACTIONS "|" LEAD "\\p{L}+|" digits "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" SPACES
#define BY_CASE(ending, digits)                                                    \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" digits \
               "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|" SPACES

enum merging { MERGES_ALL, IGNORES_MERGES, MERGES_EITHER_WAY }; /* of a word that is a token */

/* A wrong name cuts text differently and says nothing, so only the very same rules are taken. */
static const struct byte_rules {
    const char *name;
    const char *splits[3]; /* patterns that cut the text in turn; none for GPT-2's own */
    enum merging merging;
    bool parts_digits, may_compose;
} known_rules[] = {
    {"llama-bpe", {BY_LETTERS(THREE_DIGITS)}, .merging = IGNORES_MERGES},
    {"smaug-bpe", .splits = {BY_LETTERS(THREE_DIGITS)}},
    {"qwen2", {BY_LETTERS("\\p{N}")}, .may_compose = true},
    {"qwen35",
     {CONTRACTIONS "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" SPACES},
     .may_compose = true},
    {"tekken", {BY_CASE("", "\\p{N}")}, .merging = IGNORES_MERGES},
    /* This vocabulary's merges lead to each of its tokens. */
    {"gpt-4o", {BY_CASE(CONTRACTIONS "?", THREE_DIGITS)}, .merging = MERGES_EITHER_WAY},
    {"deepseek-v3", .splits = {THREE_DIGITS, "[一-龥぀-ゟ゠-ヿ]+",
                               "[!\"#$%&'()*+,\\-./"
                               ":;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?["
                               "\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\\r\\n]*|" SPACES}},
    {"smollm", .parts_digits = true},
    {.name = "gpt-2"},
};

static bool is_set(const cJSON *step, const char *flag)
{
    return cJSON_IsTrue(json_member(step, flag));
}

/* A file may have a line's end itself where the known pattern has its escape. */
static bool is_same_pattern(struct bytes given, const char *known)
{
    for (size_t i = 0; i < given.size; i++) {
        const char *escape = given.data[i] == '\r' ? "\\r" : given.data[i] == '\n' ? "\\n" : NULL;
        struct bytes part = escape ? bytes_of(escape) : (struct bytes){&given.data[i], 1};
        if (strncmp(known, part.data, part.size) != 0)
            return false;
        known += part.size;
    }
    return !*known;
}

/* Where a pattern matches all of a text, to remove what it does not match is to keep all. */
static bool splits_by(const cJSON *step, const char *pattern, bool matches_all)
{
    bool is_inverted = is_set(step, "invert");
    return step_has_type(step, "Split") && (matches_all || !is_inverted) &&
           bytes_is(json_text_of(step, "behavior"), is_inverted ? "Removed" : "Isolated") &&
           is_same_pattern(json_text_of(json_member(step, "pattern"), "Regex"), pattern);
}

static bool follows(const struct vocabulary *vocabulary, const struct byte_rules *rules)
{
    if (rules->merging != MERGES_EITHER_WAY &&
        vocabulary->ignores_merges != (rules->merging == IGNORES_MERGES))
        return false;
    const cJSON *step = first_step(vocabulary->normalizer, "normalizers");
    if (step && !(rules->may_compose && step_has_type(step, "NFC") && !step->next))
        return false;
    step = first_step(vocabulary->pre_tokenizer, "pretokenizers");
    if (rules->parts_digits) {
        if (!step_has_type(step, "Digits") || !is_set(step, "individual_digits"))
            return false;
        step = step->next;
    }
    for (size_t i = 0; i < COUNT_OF(rules->splits) && rules->splits[i]; i++, step = step->next)
        if (!splits_by(step, rules->splits[i], !rules->splits[1]))
            return false;
    if (!step_has_type(step, "ByteLevel") || step->next || is_set(step, "add_prefix_space"))
        return false;
    bool uses_own_pattern = !cJSON_IsFalse(json_member(step, "use_regex"));
    return uses_own_pattern == !rules->splits[0];
}

static bool is_about_spaces(const cJSON *step, const char *type)
{
    return step_has_type(step, type) &&
           bytes_is(json_text_of(json_member(step, "pattern"), "String"), " ");
}

/* SentencePiece writes each space as ▁, may put one before the text, and cuts nothing. */
static bool reads_as_sentencepiece(const struct vocabulary *vocabulary,
                                   struct tokenizer_rules *rules)
{
    const cJSON *step = first_step(vocabulary->normalizer, "normalizers"),
                *cut = first_step(vocabulary->pre_tokenizer, "pretokenizers");
    if (cut && cut->next)
        return false;
    if (step_has_type(cut, "Metaspace")) {
        struct bytes scheme = json_text_of(cut, "prepend_scheme");
        rules->adds_space = !bytes_is(scheme, "never");
        rules->adds_space_once = bytes_is(scheme, "first");
        return !step && bytes_is(json_text_of(cut, "replacement"), "▁") &&
               cJSON_IsFalse(json_member(cut, "split"));
    }
    rules->adds_space =
        step_has_type(step, "Prepend") && bytes_is(json_text_of(step, "prepend"), "▁");
    if (rules->adds_space)
        step = step->next;
    /* No space is left for Gemma's split to find. */
    return is_about_spaces(step, "Replace") && bytes_is(json_text_of(step, "content"), "▁") &&
           !step->next && (!cut || (is_about_spaces(cut, "Split") && !is_set(cut, "invert")));
}

struct tokenizer_rules rules_of(const struct vocabulary *vocabulary, const cJSON *tokenizer_config)
{
    struct tokenizer_rules rules = {.adds_space = vocabulary->model_adds_space};
    for (size_t i = 0; vocabulary->kind == BYTE_LEVEL_BPE && i < COUNT_OF(known_rules); i++)
        if (follows(vocabulary, &known_rules[i]))
            return (struct tokenizer_rules){"gpt2", known_rules[i].name,
                                            .composes =
                                                first_step(vocabulary->normalizer, "normalizers")};
    bool is_known = vocabulary->kind == SENTENCEPIECE_MODEL ||
                    (vocabulary->kind == PIECE_BPE && reads_as_sentencepiece(vocabulary, &rules));
    if (!is_known)
        return rules;
    rules.adds_space &= !cJSON_IsFalse(json_member(tokenizer_config, "add_prefix_space"));
    /* llama.cpp can follow merges over pieces, but then puts no space before a text. */
    bool follows_merges = !rules.adds_space && !vocabulary->has_model_scores;
    rules.model = follows_merges ? "gemma4" : "llama";
    rules.pre = follows_merges ? "gemma4" : "default";
    return rules;
}
