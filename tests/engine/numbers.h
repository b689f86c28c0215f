/* Holds a table's reader of JSON numbers against the C library and JSON's grammar. */
#pragma once

#include "engine/kernels/kernels.h"

struct number_tally {
    size_t read, wrong; /* The reader left the rest to the library, as it may. */
};

struct number_tally misread_numbers(const struct kernels *, uint64_t seed, size_t count);
/* Writes one valid JSON number, in any of the ways that programs print them. */
size_t spell_number(uint64_t *seed, char *text);
enum { LONGEST_SPELLING = 128 };
