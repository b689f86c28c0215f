/* Named sets of quantize's parameters. They are read once, and then any thread may use them. */
#pragma once

#include "api/params.h"
#include "engine/plan.h"

struct profile {
    struct bytes name, json;
    struct params params;
    /* Fitted in advance, if the profile gives all that decides the codes; else the table is null.
     */
    struct grids grids;
    const float *table;

    struct buffer name_storage, json_storage, grid_storage, table_storage;
};

struct profiles {
    size_t count;
    struct profile *items; /* by name, without regard to letter case */

    struct buffer storage;
    struct account account;
    struct budget budget; /* their own: profiles are no request's memory */
    struct error error;
};

/* Reads each NAME.json of a folder, or none for null. On failure `error` says why. */
bool profiles_load(struct profiles *, const char *folder);
void profiles_free(struct profiles *);

/* Null, with a 404 in `error`, if there is none of that name. `profiles` may be null. */
const struct profile *profiles_find(const struct profiles *, struct bytes name, struct error *);
/* Whether a request with these parameters and slices can use the profile's fitted table. */
bool profile_fits(const struct profile *, const struct params *request, size_t slices);
