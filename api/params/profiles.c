#include "api/params/profiles.h"

#include <math.h>
#include <stdlib.h>

void profiles_init(struct profiles *profiles, size_t memory_limit)
{
    *profiles = (struct profiles){.lock = PTHREAD_MUTEX_INITIALIZER};
    budget_init(&profiles->budget, memory_limit);
    profiles->budget.reserve = 0;
}

void profiles_free(struct profiles *profiles)
{
    for (size_t i = 0; i < profiles->count; i++)
        profile_release(profiles->listed[i].profile);
    free(profiles->listed);
    budget_trim(&profiles->budget, INT64_MAX);
}

static int compare_names(struct bytes a, struct bytes b)
{
    int order = strncasecmp(a.data, b.data, min_size(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Where a name is, or where it would go. The caller holds the lock, as for find(). */
static size_t place_of(const struct profiles *profiles, struct bytes name)
{
    size_t low = 0, high = profiles->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(profiles->listed[middle].profile->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct listed_profile *find(const struct profiles *profiles, struct bytes name)
{
    size_t place = place_of(profiles, name);
    if (place == profiles->count || compare_names(profiles->listed[place].profile->name, name))
        return NULL;
    return &profiles->listed[place];
}

/* Adds an empty place for a name. Null if there is no memory. */
static struct listed_profile *insert(struct profiles *profiles, struct bytes name)
{
    size_t place = place_of(profiles, name);
    struct listed_profile *listed =
        realloc(profiles->listed, (profiles->count + 1) * sizeof *listed);
    if (!listed)
        return NULL;
    memmove(&listed[place + 1], &listed[place], (profiles->count - place) * sizeof *listed);
    listed[place] = (struct listed_profile){0};
    profiles->listed = listed;
    profiles->count++;
    return &listed[place];
}

bool profiles_put(struct profiles *profiles, struct profile *profile, struct error *error)
{
    struct profile *unused = profile;
    pthread_mutex_lock(&profiles->lock);
    struct listed_profile *listed = find(profiles, profile->name);
    if (!listed)
        listed = insert(profiles, profile->name);
    if (listed) {
        unused = listed->profile;
        listed->profile = profile;
    }
    pthread_mutex_unlock(&profiles->lock);
    profile_release(unused);
    if (!listed)
        return refuse_out_of_memory(error);
    return true;
}

void profiles_remove(struct profiles *profiles, struct bytes name)
{
    pthread_mutex_lock(&profiles->lock);
    struct listed_profile *listed = find(profiles, name);
    assert(listed);
    struct profile *removed = listed->profile;
    profiles->count--;
    memmove(listed, listed + 1,
            (profiles->count - (size_t)(listed - profiles->listed)) * sizeof *listed);
    pthread_mutex_unlock(&profiles->lock);
    profile_release(removed);
}

bool profiles_have(struct profiles *profiles, struct bytes name, struct bytes json)
{
    pthread_mutex_lock(&profiles->lock);
    const struct listed_profile *listed = find(profiles, name);
    bool is_same = listed && same_bytes(listed->profile->json, json);
    pthread_mutex_unlock(&profiles->lock);
    return is_same;
}

/*
 * The factor by which a request's values count. One value of 1e38 would swamp the sums for good, so
 * a request of over a thousand times the usual size counts as twice that size.
 */
static double damping(struct profile_totals so_far, struct profile_totals request)
{
    double usual_square = so_far.squares > 0 ? so_far.squares / (double)so_far.values : 1;
    double size_ratio = sqrt(request.squares / (double)request.values / usual_square);
    return size_ratio > 1000 ? 2 / size_ratio : 1;
}

void profiles_count_use(struct profiles *profiles, struct profile *profile, struct profile_use use)
{
    pthread_mutex_lock(&profiles->lock);
    struct listed_profile *listed = find(profiles, profile->name);
    if (listed) {
        double scale = damping(listed->totals, use.totals);
        listed->totals.values += use.totals.values;
        listed->totals.clipped += use.totals.clipped;
        listed->totals.squares += use.totals.squares * scale * scale;
        if (use.columns.sums)
            recent_mean_add(&profile->recent, use.columns, use.totals.squares, scale);
        if (use.misfit_rows)
            recent_mean_add_misfits(&profile->recent, use.misfit_rows);
    }
    pthread_mutex_unlock(&profiles->lock);
}

void profiles_each(struct profiles *profiles, void (*visit)(void *, const struct listed_profile *),
                   void *context)
{
    pthread_mutex_lock(&profiles->lock);
    for (size_t i = 0; i < profiles->count; i++)
        visit(context, &profiles->listed[i]);
    pthread_mutex_unlock(&profiles->lock);
}

const struct profile *profile_hold_named(struct profile_hold *hold, struct bytes name,
                                         struct error *error)
{
    if (!hold->profile && hold->profiles) {
        pthread_mutex_lock(&hold->profiles->lock);
        const struct listed_profile *listed = find(hold->profiles, name);
        if (listed) {
            hold->profile = listed->profile;
            hold->profile->references++;
        }
        pthread_mutex_unlock(&hold->profiles->lock);
    }
    if (hold->profile && compare_names(hold->profile->name, name)) {
        error_set(error, INVALID_PARAMETER, "profile",
                  "a request may name one profile, and this one names a second, %s",
                  quoted(name).text);
        return NULL;
    }
    if (!hold->profile)
        error_set(error, NOT_FOUND, "profile",
                  "there is no profile %s; GET /v1/profiles lists them", quoted(name).text);
    return hold->profile;
}

bool profile_attach(struct profile_hold *hold, struct params *params)
{
    if (params->profile || !param_get(params, P_PROFILE))
        return true;
    params->profile =
        profile_hold_named(hold, param_text(params, P_PROFILE), params->account->error);
    if (!params->profile)
        return false;
    params->inherited = &params->profile->params;
    return true;
}
