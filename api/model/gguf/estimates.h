/* How far each type would move a model's predictions, if one matrix had it. */
#pragma once

#include "api/model/gguf/rules.h"

enum { MOST_CHOICES = 12 };

/* The types that a step may get, from the smallest up. */
struct type_choices {
    struct step *step;
    size_t count;
    struct type_choice {
        const struct gguf_type *type;
        size_t bytes; /* with any padding */
        double divergence;
    } of[MOST_CHOICES];
};

/* Sets each choice's divergence, from the errors of a sample of rows. */
bool estimate_divergences(const struct model_plan *, struct type_choices *, size_t count);
