/* The profiles in use. One thread changes the set while any number use it. */
#pragma once

#include "api/params/profile.h"

/* What quantize has seen under a profile's name. It outlives a change to the profile. */
struct profile_totals {
    uint64_t values, clipped;
    double squares;
};

/* What one request adds. The sums are borrowed, and null unless they suit the profile's mean. */
struct profile_use {
    struct profile_totals totals;
    struct column_sums columns;
    size_t misfit_rows; /* of another width than that mean */
};

struct listed_profile {
    struct profile *profile;
    struct profile_totals totals;
};

struct profiles {
    struct budget budget;          /* of all profiles, also those that only a request still holds */
    pthread_mutex_t lock;          /* for the rest */
    struct listed_profile *listed; /* by name, without regard to letter case */
    size_t count;
};

void profiles_init(struct profiles *, size_t memory_limit);
/* No request may be holding one. */
void profiles_free(struct profiles *);

/* Adds or replaces the profile of its name. Takes over the caller's reference, even on failure. */
bool profiles_put(struct profiles *, struct profile *, struct error *);
void profiles_remove(struct profiles *, struct bytes name);
/* Whether it has a profile of this name that was made from this very text. */
bool profiles_have(struct profiles *, struct bytes name, struct bytes json);
void profiles_count_use(struct profiles *, struct profile *, struct profile_use);
/* Calls `visit` for each in order. The set cannot change meanwhile, so it must be quick. */
void profiles_each(struct profiles *, void (*visit)(void *context, const struct listed_profile *),
                   void *context);

/* One request's use of a set. It keeps alive the one profile that the request names. */
struct profile_hold {
    struct profiles *profiles; /* may be null */
    struct profile *profile;   /* the owner releases it when the request is over */
};

/* Null, with a 404 in `error`, if there is none of that name. */
const struct profile *profile_hold_named(struct profile_hold *, struct bytes name, struct error *);
/* Attaches the profile that the parameters name, unless a profile is attached already. */
bool profile_attach(struct profile_hold *, struct params *);
