#include "api/model/gguf/vocabulary.h"

#include <stdio.h>

#include "api/base/decimal.h"
#include "api/base/file.h"
#include "api/model/module_names.h"
#include "api/model/sources/json_file.h"

enum { MOST_FILE_BYTES = 128 << 20 };
#define NO_ID UINT32_MAX

struct reader {
    struct vocabulary *vocabulary;
    struct description *description;
    struct buffer arena;
    bool is_bpe, falls_back_to_bytes, has_affixes;
};

static struct bytes text_of(const struct vocabulary *vocabulary, const struct token *token)
{
    return (struct bytes){buffer_bytes(&vocabulary->text).data + token->start, token->size};
}

bool vocabulary_set_token(struct vocabulary *vocabulary, const struct description *description,
                          double id, struct bytes text, enum token_type type)
{
    if (!(id >= 0 && id < (double)description->vocabulary_size && id == (double)(size_t)id))
        return refuse_folder(description,
                             "the tokenizer has the id %s, but the model's vocab_size is %zu",
                             spelt(id).text, description->vocabulary_size);
    struct token *token = token_with(vocabulary, (size_t)id);
    /* A fine-tune may rename a token that SentencePiece's file holds in reserve. */
    bool is_free =
        token->type == ABSENT || (vocabulary->kind == SENTENCEPIECE_MODEL && token->type != NORMAL);
    if (!is_free && !same_bytes(text_of(vocabulary, token), text))
        return refuse_folder(description, "the tokenizer's files give the id %zu to both %s and %s",
                             (size_t)id, quoted(text_of(vocabulary, token)).text,
                             quoted(text).text);
    *token =
        (struct token){(uint32_t)vocabulary->text.size, (uint32_t)text.size, type, token->score};
    return buffer_append(description->scratch, &vocabulary->text, text);
}

static bool take_token(void *context, struct bytes text, struct bytes value)
{
    struct reader *reader = context;
    double id = -1;
    parse_double(value.data, value.data + value.size, &id);
    return vocabulary_set_token(reader->vocabulary, reader->description, id, text, NORMAL);
}

/* Many tokenizers fail to mark such tokens as special. */
static bool looks_special(const char *text)
{
    static const char *const marks[][2] = {{"<|", "|>"}, {"<｜", "｜>"}, {"<unused", ">"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (!strncmp(text, marks[i][0], strlen(marks[i][0])) && ends_with(text, marks[i][1]))
            return true;
    return !strcmp(text, "<pad>") || !strcmp(text, "<mask>") || !strcmp(text, "<2mass>") ||
           !strcmp(text, "[@BOS@]");
}

bool vocabulary_add_token(struct vocabulary *vocabulary, struct description *description, double id,
                          const char *text, bool is_special)
{
    if (!text || !*text) /* transformers skips it too */
        return true;
    bool has_row = id >= 0 && id < (double)description->vocabulary_size;
    if (!has_row && is_one_of_words(bytes_of(text), description->architecture->idle_tokens))
        return true;
    /* No text has a ▁ before its spaces are replaced, so only merges lead to such a token. */
    if (has_row && vocabulary->kind == PIECE_BPE && !is_special && strstr(text, "▁") &&
        same_bytes(vocabulary_text(vocabulary, (size_t)id), bytes_of(text)))
        return true;
    return json_check_no_nul(description->scratch->error, bytes_of(text), "an added token") &&
           vocabulary_set_token(vocabulary, description, id, bytes_of(text),
                                is_special || looks_special(text) ? CONTROL : USER_DEFINED);
}

/* The slot of the hash table that has a text's id, or that would get it. An empty one is NO_ID. */
static uint32_t *slot_of(const struct vocabulary *vocabulary, struct bytes text)
{
    uint32_t *slots = BUFFER_ITEMS(&vocabulary->ids_by_text, uint32_t);
    size_t count = BUFFER_COUNT(&vocabulary->ids_by_text, uint32_t), slot = hash_of(text) % count;
    while (slots[slot] != NO_ID &&
           !same_bytes(text, text_of(vocabulary, token_with(vocabulary, slots[slot]))))
        slot = (slot + 1) % count;
    return &slots[slot];
}

bool vocabulary_index(struct vocabulary *vocabulary, struct description *description)
{
    size_t ids = BUFFER_COUNT(&vocabulary->tokens, struct token),
           bytes = (2 * ids + 1) * sizeof(uint32_t);
    vocabulary->ids_by_text.size = vocabulary->token_count = 0;
    if (!buffer_extend(description->scratch, &vocabulary->ids_by_text, bytes))
        return false;
    memset(vocabulary->ids_by_text.data, 0xff, bytes);
    for (uint32_t id = 0; id < ids; id++) {
        if (token_with(vocabulary, id)->type == ABSENT)
            continue;
        struct bytes text = text_of(vocabulary, token_with(vocabulary, id));
        uint32_t *slot = slot_of(vocabulary, text);
        if (*slot != NO_ID)
            return refuse_folder(
                description,
                "the tokenizer has the token %s twice, as the ids %u and %u" BY_LLAMA_CPP,
                quoted(text).text, *slot, id);
        *slot = id;
        vocabulary->token_count++;
    }
    if (!vocabulary->token_count)
        return refuse_folder(description, TOKENIZER_FILE " has no tokens");
    return true;
}

/* Null if there is none. */
static struct token *find_token(const struct vocabulary *vocabulary, struct bytes text)
{
    uint32_t id = *slot_of(vocabulary, text);
    return id == NO_ID ? NULL : token_with(vocabulary, id);
}

struct bytes vocabulary_text(const struct vocabulary *vocabulary, size_t id)
{
    return text_of(vocabulary, token_with(vocabulary, id));
}

bool vocabulary_check_merges(struct vocabulary *vocabulary, struct description *description)
{
    struct buffer joined = {0};
    float score = 0, never_merged = -(float)vocabulary->merge_count - 1;
    for (size_t id = 0; !vocabulary->has_model_scores && id < description->vocabulary_size; id++)
        token_with(vocabulary, id)->score = never_merged;
    for (struct bytes rest = buffer_bytes(&vocabulary->merges); rest.size;) {
        size_t size = take_number(&rest, sizeof(uint64_t));
        struct bytes merge = bytes_take(&rest, size), second = merge,
                     first = bytes_split(&second, ' ');
        joined.size = 0;
        if (!buffer_append(description->scratch, &joined, first) ||
            !buffer_append(description->scratch, &joined, second))
            break;
        struct token *made = find_token(vocabulary, buffer_bytes(&joined));
        if (!made || !find_token(vocabulary, first) || !find_token(vocabulary, second)) {
            error_set(description->scratch->error, MALFORMED_BODY, NULL,
                      TOKENIZER_FILE
                      " has the merge %s, but lacks a token for it or for one of its parts",
                      quoted(merge).text);
            break;
        }
        if (!vocabulary->has_model_scores && made->score == never_merged)
            made->score = score--;
    }
    buffer_free(description->scratch, &joined);
    return !description->scratch->error->code;
}

bool vocabulary_mark_bytes(struct vocabulary *vocabulary, struct description *description)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        char name[sizeof "<0xFF>"];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        if (!vocabulary_set_type(vocabulary, bytes_of(name), BYTE) &&
            !find_token(vocabulary, (struct bytes){&(char){(char)byte}, 1}))
            return refuse_folder(
                description,
                "the tokenizer lacks the token %s, so llama.cpp would fail on some texts", name);
    }
    return true;
}

size_t vocabulary_find_added(const struct vocabulary *vocabulary, struct bytes text)
{
    const struct token *token = find_token(vocabulary, text);
    return token && token->type != NORMAL ? (size_t)(token - token_with(vocabulary, 0)) : NO_INDEX;
}

bool vocabulary_has_spare_ids(const struct vocabulary *vocabulary)
{
    return vocabulary->token_count < BUFFER_COUNT(&vocabulary->tokens, struct token);
}

bool vocabulary_set_type(struct vocabulary *vocabulary, struct bytes text, enum token_type type)
{
    struct token *token = find_token(vocabulary, text);
    if (token)
        token->type = type;
    return token;
}

bool vocabulary_restore_spaces(struct vocabulary *vocabulary, struct description *description)
{
    bool has_changed = false;
    for (uint32_t id = 0; id < BUFFER_COUNT(&vocabulary->tokens, struct token); id++) {
        struct token *token = token_with(vocabulary, id);
        if (token->type != USER_DEFINED)
            continue;
        struct bytes rest = text_of(vocabulary, token);
        size_t old_size = rest.size;
        for (token->size = 0; rest.size; token->size++)
            vocabulary->text.data[token->start + token->size] =
                *(bytes_drop_prefix(&rest, "▁") ? " " : bytes_take(&rest, 1).data);
        has_changed |= token->size != old_size;
    }
    return has_changed ? vocabulary_index(vocabulary, description) : true;
}

/* A merge is one string with a space in it, or a list of its two parts. GGUF has the first form. */
struct merge {
    size_t start, parts;
};

static void add_merge_part(struct reader *reader, struct merge *merge, struct bytes literal)
{
    struct account *account = reader->description->scratch;
    struct gguf_writer out = {account, .out = &reader->vocabulary->merges};
    struct bytes part;
    if (literal.data[0] != '"' ||
        !json_unquote(account, &reader->arena, literal, "a merge", &part)) {
        error_set(account->error, MALFORMED_BODY, NULL, "it has %s among its merges",
                  quoted(literal).text);
        return;
    }
    if (!merge->parts++) {
        merge->start = out.out->size;
        gguf_put_number(&out, 0, sizeof(uint64_t));
    } else {
        gguf_put_bytes(&out, bytes_of(" "));
    }
    gguf_put_bytes(&out, part);
}

static void end_merge(struct reader *reader, struct merge *merge)
{
    struct buffer *merges = &reader->vocabulary->merges;
    if (!merge->parts || reader->description->scratch->error->code)
        return;
    uint64_t length = merges->size - merge->start - sizeof length;
    memcpy(merges->data + merge->start, &length, sizeof length);
    reader->vocabulary->merge_count++;
    merge->parts = 0;
}

static bool take_merges(struct reader *reader, struct bytes text)
{
    struct json_lexer lexer = {.error = reader->description->scratch->error};
    struct merge merge = {0};
    while (text.size && !lexer.error->code) {
        enum json_event event = json_next(&lexer, &text);
        if (event == JSON_VALUE && text.data[0] == '[' && lexer.depth < 2)
            json_enter(&lexer);
        else if (event == JSON_VALUE && (text.data[0] == '[' || text.data[0] == '{'))
            return fail(lexer.error, MALFORMED_BODY,
                        "its merges must be strings, or pairs of them");
        else if (event == JSON_VALUE)
            json_skip(&lexer);
        if (event == JSON_SKIPPED)
            add_merge_part(reader, &merge, (struct bytes){text.data - lexer.length, lexer.length});
        if ((event == JSON_SKIPPED || event == JSON_CLOSE) && lexer.depth == 1)
            end_merge(reader, &merge);
    }
    return !lexer.error->code;
}

static bool is_set(struct bytes value)
{
    return !bytes_is(value, "null") && !bytes_is(value, "false") && !bytes_is(value, "\"\"");
}

static bool take_model_member(void *context, struct bytes key, struct bytes value)
{
    struct reader *reader = context;
    value = bytes_trim(value);
    if (bytes_is(key, "vocab") && value.data[0] == '{')
        return json_each_member(reader->description->scratch, value, "its vocab", take_token,
                                reader);
    if (bytes_is(key, "merges") && value.data[0] == '[')
        return take_merges(reader, value);
    if (bytes_is(key, "type"))
        reader->is_bpe = bytes_is(value, "\"BPE\"");
    if (bytes_is(key, "ignore_merges"))
        reader->vocabulary->ignores_merges = is_set(value);
    if (bytes_is(key, "byte_fallback"))
        reader->falls_back_to_bytes = is_set(value);
    if (bytes_is(key, "continuing_subword_prefix") || bytes_is(key, "end_of_word_suffix"))
        reader->has_affixes |= is_set(value);
    return true;
}

static bool take_member(void *context, struct bytes key, struct bytes value)
{
    struct reader *reader = context;
    struct vocabulary *vocabulary = reader->vocabulary;
    const struct {
        const char *name;
        const cJSON **tree;
    } members[] = {{"added_tokens", &vocabulary->added_tokens},
                   {"normalizer", &vocabulary->normalizer},
                   {"pre_tokenizer", &vocabulary->pre_tokenizer},
                   {"post_processor", &vocabulary->post_processor}};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (bytes_is(key, members[i].name) && is_set(bytes_trim(value)))
            *members[i].tree = parse_for_description(reader->description, value);
    return !reader->description->scratch->error->code;
}

bool vocabulary_read(struct vocabulary *vocabulary, struct description *description)
{
    struct account *account = description->scratch;
    if (!buffer_extend_zeroed(account, &vocabulary->tokens,
                              description->vocabulary_size * sizeof(struct token)))
        return false;
    struct file_path path = path_of_model_file(description->facts, TOKENIZER_FILE);
    if (!path_is_there(path.text))
        return true;
    struct reader reader = {vocabulary, description, .is_bpe = true};
    struct json_members members = {
        account, "it", take_member, &reader, .inner_key = "model", .take_inner = take_model_member};
    bool ok = read_json_file(&members, path.text, MOST_FILE_BYTES);
    buffer_free(account, &reader.arena);
    vocabulary->kind = reader.falls_back_to_bytes ? PIECE_BPE : BYTE_LEVEL_BPE;
    if (!reader.is_bpe || reader.has_affixes || !vocabulary->merge_count ||
        (reader.falls_back_to_bytes && vocabulary->ignores_merges))
        vocabulary->kind = OTHER_VOCABULARY;
    if (!ok)
        return error_prefix(account->error, "%s", path.text);
    return true;
}

void vocabulary_free(struct vocabulary *vocabulary, struct account *account)
{
    buffer_free(account, &vocabulary->merges);
    buffer_free(account, &vocabulary->text);
    buffer_free(account, &vocabulary->tokens);
    buffer_free(account, &vocabulary->ids_by_text);
}

void vocabulary_write(const struct vocabulary *vocabulary, struct description *description,
                      bool with_merges)
{
    struct gguf_writer *keys = &description->keys;
    const struct token *tokens = BUFFER_ITEMS(&vocabulary->tokens, struct token);
    size_t count = BUFFER_COUNT(&vocabulary->tokens, struct token);
    gguf_add_array(keys, "tokens", GGUF_STRING, count);
    for (size_t id = 0; id < count; id++) {
        /* An embedding often has more rows than there are tokens. */
        char filler[32] = "";
        if (tokens[id].type == ABSENT)
            snprintf(filler, sizeof filler, "[PAD%zu]", id);
        gguf_put_string(keys, *filler ? bytes_of(filler) : text_of(vocabulary, &tokens[id]));
    }
    gguf_add_array(keys, "token_type", GGUF_INT32, count);
    for (size_t id = 0; id < count; id++)
        gguf_put_number(keys, tokens[id].type == ABSENT ? UNUSED : tokens[id].type,
                        sizeof(int32_t));
    if (has_pieces(vocabulary))
        gguf_add_array(keys, "scores", GGUF_FLOAT32, count);
    for (size_t id = 0; has_pieces(vocabulary) && id < count; id++)
        gguf_put_bytes(keys, (struct bytes){(const char *)&tokens[id].score, sizeof(float)});
    if (!with_merges || !vocabulary->merge_count)
        return;
    gguf_add_array(keys, "merges", GGUF_STRING, vocabulary->merge_count);
    gguf_put_bytes(keys, buffer_bytes(&vocabulary->merges));
}
