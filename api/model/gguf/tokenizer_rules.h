/* Tells from a tokenizer's own steps which of llama.cpp's built-in rules cut text the same way. */
#pragma once

#include "api/model/gguf/vocabulary.h"

struct tokenizer_rules {
    const char *model,
        *pre;             /* as GGUF names them; the first is null for rules that we do not know */
    bool composes;        /* it normalizes to Unicode's NFC */
    bool adds_space;      /* before a text, as SentencePiece does */
    bool adds_space_once; /* but not after a special token, nor before another space */
};

struct tokenizer_rules rules_of(const struct vocabulary *, const cJSON *tokenizer_config);

static inline bool step_has_type(const cJSON *step, const char *type)
{
    return same_bytes(json_text_of(step, "type"), bytes_of(type));
}

/* The first step of what may be a sequence. Its `next` leads to any others. */
static inline const cJSON *first_step(const cJSON *steps, const char *list)
{
    return step_has_type(steps, "Sequence") ? cJSON_GetArrayItem(json_member(steps, list), 0)
                                            : steps;
}
