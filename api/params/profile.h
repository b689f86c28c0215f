/* A named set of quantize's parameters. A profile never changes, so any thread may read one. */
#pragma once

#include "api/params/params.h"
#include "engine/analysis/recent_mean.h"
#include "engine/plan.h"

struct profile {
    atomic_size_t references;
    struct bytes name, json; /* the name has a NUL after it */
    struct params params;
    char digest[17];

    /* Made in advance if the profile alone decides the codes; else the table is null. */
    struct grids grids;
    const float *table;
    struct ranges covered; /* the range that each slice's codes cover */

    /* If it has an input_mean: that of the latest rows. The lock of `struct profiles` guards it. */
    struct recent_mean recent;

    struct account account;
    struct buffer name_storage, json_storage, number_storage, recent_storage;
};

/* Drops a reference, and frees the profile with the last one. Takes null too. */
void profile_release(struct profile *);

/* Refuses a request whose digest is not the profile's, or that would change the profile's codes. */
bool check_profile_digest(const struct params *request);
/* Sets the digest, from the values that the profile gives and not from their spelling. */
void profile_make_digest(struct profile *);
/* Whether a request with these parameters and slices can use its profile's grids and table. */
bool can_use_profile_table(const struct params *request, size_t slices);
