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
    size_t merge_count;
};

bool vocabulary_read(struct vocabulary *, struct description *);
/* Adds a token that has `content` and `special`, in place of any with its id. */
bool vocabulary_add_token(struct vocabulary *, struct description *, double id, const cJSON *token,
                          bool is_special);
/* The id of the added token with this text, or NO_INDEX. */
size_t vocabulary_find_added(const struct vocabulary *, struct bytes text);
/* Writes the tokens, their types and the merges. */
void vocabulary_write(const struct vocabulary *, struct description *);
