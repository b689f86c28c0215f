/* Reads tokenizer.json, which is too large for a tree, into GGUF's lists of tokens and merges. */
#pragma once

#include "api/model/gguf/description.h"

#define TOKENIZER_FILE "tokenizer.json"

/* Starts zeroed, and takes its memory from the scratch account. */
struct vocabulary {
    /* The file's small members. Those of `model` have only what is named here. */
    const cJSON *added_tokens, *normalizer, *pre_tokenizer, *post_processor;
    bool is_byte_level_bpe, ignores_merges;

    struct buffer tokens, text, merges;
    struct buffer ids_by_text; /* a hash table, from vocabulary_index() */
    size_t token_count, merge_count;
};

bool vocabulary_read(struct vocabulary *, struct description *);
void vocabulary_free(struct vocabulary *, struct account *);
/* Refuses an id that another text has. `text` ends in a NUL. */
bool vocabulary_add_token(struct vocabulary *, struct description *, double id, const char *text,
                          bool is_special);
/* Call it once all tokens are added. It refuses a text with two ids, at which llama.cpp aborts. */
bool vocabulary_index(struct vocabulary *, struct description *);

/* Empty for an id that has no token. */
struct bytes vocabulary_text(const struct vocabulary *, size_t id);

/* The rest need the index. */
bool vocabulary_check_merges(const struct vocabulary *, struct description *);
/* The id of an added token, or NO_INDEX. */
size_t vocabulary_find_added(const struct vocabulary *, struct bytes text);
bool vocabulary_has_spare_ids(const struct vocabulary *);
/* False if there is no such token. */
bool vocabulary_mark_special(struct vocabulary *, struct bytes text);
/* Turns ▁ into a space in added tokens that are not special, as llama.cpp's script does. */
bool vocabulary_restore_spaces(struct vocabulary *, struct description *);

/* Writes the tokens, their types and the merges. */
void vocabulary_write(const struct vocabulary *, struct description *);
