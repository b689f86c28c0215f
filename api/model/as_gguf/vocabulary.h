/* Reads tokenizer.json, which is too large for a tree, into GGUF's lists of tokens and merges. */
#pragma once

#include "api/model/as_gguf/description.h"

#define TOKENIZER_FILE "tokenizer.json"

/* It starts zeroed, and its memory is the scratch account's. */
struct vocabulary {
    /* The file's small members. Those of `model` have only what is named here. */
    const cJSON *added_tokens, *normalizer, *pre_tokenizer, *post_processor;
    bool is_byte_level_bpe, ignores_merges;

    struct buffer tokens, text, merges;
    struct buffer ids_by_text; /* from vocabulary_sort() */
    size_t merge_count;
};

bool vocabulary_read(struct vocabulary *, struct description *);
void vocabulary_free(struct vocabulary *, struct account *);
/* Adds a token, in place of any with its id. `text` ends in a NUL. */
bool vocabulary_add_token(struct vocabulary *, struct description *, double id, const char *text,
                          bool is_special);
/* Call it once all tokens are added. It refuses a text with two ids, at which llama.cpp aborts. */
bool vocabulary_sort(struct vocabulary *, struct description *);

/* These three need the sort. The first gives the id of an added token, or NO_INDEX. */
size_t vocabulary_find_added(const struct vocabulary *, struct bytes text);
bool vocabulary_has_spare_ids(const struct vocabulary *);
/* False if there is no such token. */
bool vocabulary_mark_special(struct vocabulary *, struct bytes text);
/*
 * Makes a space of each ▁ in the added tokens that are not special, as llama.cpp's script does.
 * If that changes a token, it sorts again.
 */
bool vocabulary_restore_spaces(struct vocabulary *, struct description *);

/* Writes the tokens, their types and the merges. */
void vocabulary_write(const struct vocabulary *, struct description *);
