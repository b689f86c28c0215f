/* Evaluates the formulas of families/architecture.h. No user writes a formula. */
#pragma once

#include "api/base/text.h"

/* The first member of whatever gives the names in a formula their values. */
struct variables {
    double (*value_of)(const struct variables *, struct bytes name, size_t layer);
    size_t layers;
};

/* Takes one formula, and any comma after it, from the front of the text. */
double take_formula(const struct variables *, struct bytes *text, size_t layer);
/* The number that stands for a word in a formula. */
double word_value(struct bytes word);
