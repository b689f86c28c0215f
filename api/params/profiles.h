/* Named sets of quantize's parameters. They never change, so any thread may read them. */
#pragma once

#include "api/params/params.h"
#include "engine/plan.h"

struct profile {
    struct bytes name, json;
    struct params params;
    /* Made in advance if the profile alone decides the codes; else the table is null. */
    struct grids grids;
    const float *table;
    const float *backward_table; /* for the count of clipped values; null also if it overflows */
    char digest[17];

    struct buffer name_storage, json_storage, grid_storage, table_storage, backward_storage;
};

struct profiles {
    size_t count;
    struct profile *items; /* by name, without regard to letter case */

    struct buffer storage;
    struct account account;
    struct budget budget; /* their own: profiles are no request's memory */
    struct error error;
};

/* Null, with a 404 in `error`, if there is none of that name. `profiles` may be null. */
const struct profile *profiles_find(const struct profiles *, struct bytes name, struct error *);
/* Gives the parameters the profile that they name, if they name one and have none yet. */
bool profiles_attach(const struct profiles *, struct params *);
/* Refuses a request that names a digest other than its profile's. */
bool check_profile_digest(const struct params *request);
/* Sets the digest, from the values that the profile gives and not from their spelling. */
void profile_make_digest(struct profile *);
/* Whether a request with these parameters and slices can use its profile's grids and table. */
bool profile_fits(const struct params *request, size_t slices);
