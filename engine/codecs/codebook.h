/* The groups of magnitudes that an IQ2 or IQ3 type can store, and the entries near each cell. */
#pragma once

#include <stdatomic.h>

#include "engine/kernels/lanes.h"

enum { MOST_ENTRIES = 1024, MOST_CELLS = 6561 /* 3 to the 8th */ };

/* Each entry is the number of its own cell. */
extern const uint16_t iq2_xxs_entries[256], iq2_xs_entries[512], iq2_s_entries[1024],
    iq3_xxs_entries[256], iq3_s_entries[512];

/* What follows from the entries. The first use makes it, in milliseconds, and then it never
 * changes. */
struct codebook_tables {
    _Alignas(64) uint32_t candidates[MOST_CELLS * CANDIDATES(LONGEST_GROUP)];
    float levels[MOST_ENTRIES][LONGEST_GROUP];
    atomic_bool is_made;
};

struct codebook {
    const uint16_t *entries;
    size_t entry_count;
    uint8_t levels[8], fields[8]; /* for each digit of a cell's number */
    struct neighbourhood near;
    struct codebook_tables *tables;
};

/* Any thread may call this. `near` may be used after it. */
const struct codebook_tables *tables_of(const struct codebook *);
