/* How far some predictions of the next token are from a reference's. */
#pragma once

#include "engine/pool.h"

/* A reference keeps each logit as its distance below the greatest, in steps of 1/2048. */
typedef uint16_t kept_logit;

/* Sums over tokens. */
struct agreement {
    double tokens, divergence, squared_divergence, same_first_choices, surprise;
};

struct predictions {
    const struct engine *engine;
    size_t tokens, words; /* the first is at most CHUNK_TOKENS */
    const float *logits;
};

void keep_logits(struct predictions, kept_logit *out);
/* `next` has the token that came after each prediction; null leaves the surprise out. */
void add_agreement(struct predictions, const kept_logit *reference, const int32_t *next,
                   struct agreement *sums);
