/* Reads tokenizer.json, which is too large for a tree, into GGUF's lists of tokens and merges. */
#pragma once

#include "api/model/gguf/description.h"

#define TOKENIZER_FILE "tokenizer.json"

/* As GGUF and SentencePiece number them. */
enum token_type { ABSENT, NORMAL, UNKNOWN_TEXT, CONTROL, USER_DEFINED, UNUSED, BYTE };

struct token {
    uint32_t start, size; /* in the vocabulary's text */
    enum token_type type;
    float score; /* of a piece: of two that could be formed, the higher is formed first */
};

/* Pieces are plain text with ▁ for a space, and have tokens such as <0x0A> for other bytes. */
enum vocabulary_kind {
    NO_VOCABULARY,
    OTHER_VOCABULARY,
    BYTE_LEVEL_BPE,
    PIECE_BPE,
    SENTENCEPIECE_MODEL
};

/* Starts zeroed, and takes its memory from the scratch account. */
struct vocabulary {
    enum vocabulary_kind kind;
    /* The small members of tokenizer.json. */
    const cJSON *added_tokens, *normalizer, *pre_tokenizer, *post_processor;
    bool ignores_merges;
    bool has_model_scores, model_adds_space; /* from tokenizer.model */

    struct buffer tokens, text, merges;
    struct buffer ids_by_text; /* a hash table, from vocabulary_index() */
    size_t token_count, merge_count;
};

static inline bool has_pieces(const struct vocabulary *vocabulary)
{
    return vocabulary->kind >= PIECE_BPE;
}

static inline struct token *token_with(const struct vocabulary *vocabulary, size_t id)
{
    return &BUFFER_ITEMS(&vocabulary->tokens, struct token)[id];
}

/* Without tokenizer.json, the kind stays NO_VOCABULARY. */
bool vocabulary_read(struct vocabulary *, struct description *);
void vocabulary_free(struct vocabulary *, struct account *);
/* These two refuse an id that another text has. An added token's text ends in a NUL. */
bool vocabulary_set_token(struct vocabulary *, const struct description *, double id,
                          struct bytes text, enum token_type);
bool vocabulary_add_token(struct vocabulary *, struct description *, double id, const char *text,
                          bool is_special);
/* Call it once all tokens are added. It refuses a text with two ids, at which llama.cpp aborts. */
bool vocabulary_index(struct vocabulary *, struct description *);

/* Empty for an id that has no token. */
struct bytes vocabulary_text(const struct vocabulary *, size_t id);

/* The rest need the index. */
/* Also scores each piece by the first merge that makes it, unless tokenizer.model gave scores. */
bool vocabulary_check_merges(struct vocabulary *, struct description *);
/* Gives the tokens for bytes their type. llama.cpp aborts at a byte that has no token. */
bool vocabulary_mark_bytes(struct vocabulary *, struct description *);
/* The id of an added token, or NO_INDEX. */
size_t vocabulary_find_added(const struct vocabulary *, struct bytes text);
bool vocabulary_has_spare_ids(const struct vocabulary *);
/* False if there is no such token. */
bool vocabulary_set_type(struct vocabulary *, struct bytes text, enum token_type);
/* Turns ▁ into a space in added tokens that are not special, as llama.cpp's script does. */
bool vocabulary_restore_spaces(struct vocabulary *, struct description *);

/* Writes the tokens, their types, and any scores. */
void vocabulary_write(const struct vocabulary *, struct description *, bool with_merges);
