#include "api/model/as_gguf/vocabulary.h"

#include <stdio.h>

#include "api/base/decimal.h"
#include "api/base/file.h"
#include "api/model/sources/json_file.h"

enum { MOST_FILE_BYTES = 128 << 20 };
/* As GGUF numbers them. */
enum token_type { ABSENT = 0, NORMAL = 1, CONTROL = 3, USER_DEFINED = 4, UNUSED = 5 };

struct token {
    uint32_t start, size; /* in the vocabulary's text */
    enum token_type type;
};

struct reader {
    struct vocabulary *vocabulary;
    struct description *description;
    struct buffer arena;
    bool is_bpe, has_other_rules;
};

static struct bytes text_of(const struct vocabulary *vocabulary, const struct token *token)
{
    return (struct bytes){buffer_bytes(&vocabulary->text).data + token->start, token->size};
}

/* Its text is what has been appended since `start`. */
static bool set_token(struct vocabulary *vocabulary, const struct description *description,
                      double id, size_t start, enum token_type type)
{
    if (!(id >= 0 && id < (double)description->sides[VOCABULARY]))
        return refuse_folder(description,
                             "the tokenizer has the id %s, but the model's vocab_size is %zu",
                             spelt(id).text, description->sides[VOCABULARY]);
    struct token *tokens = BUFFER_ITEMS(&vocabulary->tokens, struct token);
    tokens[(size_t)id] =
        (struct token){(uint32_t)start, (uint32_t)(vocabulary->text.size - start), type};
    return !description->scratch->error->code;
}

static bool take_token(void *context, struct bytes text, struct bytes value)
{
    struct reader *reader = context;
    double id = -1;
    parse_double(value.data, value.data + value.size, &id);
    size_t start = reader->vocabulary->text.size;
    buffer_append(reader->description->scratch, &reader->vocabulary->text, text);
    return set_token(reader->vocabulary, reader->description, id, start, NORMAL);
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
                          const cJSON *token, bool is_special)
{
    struct bytes text = json_text_of(token, "content");
    is_special |= cJSON_IsTrue(json_member(token, "special")) || looks_special(text.data);
    size_t start = vocabulary->text.size;
    while (text.size) {
        bool is_space_mark = !is_special && bytes_drop_prefix(&text, "▁");
        if (!buffer_append(description->scratch, &vocabulary->text,
                           is_space_mark ? bytes_of(" ") : bytes_take(&text, 1)))
            return false;
    }
    return set_token(vocabulary, description, id, start, is_special ? CONTROL : USER_DEFINED);
}

size_t vocabulary_find_added(const struct vocabulary *vocabulary, struct bytes text)
{
    const struct token *tokens = BUFFER_ITEMS(&vocabulary->tokens, struct token);
    for (size_t id = 0; text.size && id < BUFFER_COUNT(&vocabulary->tokens, struct token); id++)
        if (tokens[id].type > NORMAL && same_bytes(text_of(vocabulary, &tokens[id]), text))
            return id;
    return NO_INDEX;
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
    if (bytes_is(key, "byte_fallback") || bytes_is(key, "continuing_subword_prefix") ||
        bytes_is(key, "end_of_word_suffix"))
        reader->has_other_rules |= is_set(value);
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
    if (!file_exists(description->facts->folder, TOKENIZER_FILE))
        return refuse_folder(description, "the folder has no " TOKENIZER_FILE BY_LLAMA_CPP);
    if (!buffer_extend_zeroed(account, &vocabulary->tokens,
                              description->sides[VOCABULARY] * sizeof(struct token)))
        return false;
    struct file_path path = path_in(description->facts->folder, TOKENIZER_FILE);
    struct reader reader = {vocabulary, description, .is_bpe = true};
    struct json_members members = {
        account, "it", take_member, &reader, .inner_key = "model", .take_inner = take_model_member};
    bool ok = read_json_file(&members, path.text, MOST_FILE_BYTES);
    buffer_free(account, &reader.arena);
    vocabulary->is_byte_level_bpe =
        reader.is_bpe && !reader.has_other_rules && vocabulary->merge_count;
    if (!ok)
        return error_prefix(account->error, "%s", path.text);
    return true;
}

void vocabulary_write(const struct vocabulary *vocabulary, struct description *description)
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
    gguf_add_array(keys, "merges", GGUF_STRING, vocabulary->merge_count);
    gguf_put_bytes(keys, buffer_bytes(&vocabulary->merges));
}
