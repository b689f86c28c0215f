#include "api/params/profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/params/quantizer.h"

void profile_release(struct profile *profile)
{
    if (!profile || --profile->references)
        return;
    struct budget *budget = profile->account.budget;
    account_close(&profile->account);
    free(profile);
    budget_trim(budget, INT64_MAX); /* profiles change too seldom for spare pages to pay */
}

/* Whether leaving the parameter out would give the same. */
static bool is_default(const struct params *params, enum param id)
{
    const struct param_spec *spec = &param_specs[id];
    if (id == P_ROUND_MODE)
        return param_choice(params, id) == read_mode(params, DTYPE_COUNT)->default_rounding;
    bool has_default = spec->kind == KIND_BOOLEAN || spec->kind == KIND_NUMBER ||
                       id == P_NON_FINITE || id == P_INPUT_DTYPE;
    return has_default && (float)param_number(params, id) == (float)spec->fallback;
}

/* Whether a request's own value of a parameter gives the codes that its profile alone would. */
static bool agrees_with_profile(const struct params *request, enum param id)
{
    const struct params *profile = &request->profile->params;
    if (param_get(profile, id))
        return param_values_are_equal(id, &request->values[id], &profile->values[id]);
    if (id == P_MODE)
        return read_mode(request, DTYPE_COUNT) ==
               read_mode(profile, (enum dtype)param_choice(request, P_T));
    /* A profile may leave the type to its requests, and so has no codes of its own to check. */
    if (id == P_T)
        return true;
    if (id == P_AXIS)
        return param_floats(profile, P_MIN_RANGE).count > 1 ||
               param_floats(profile, P_MAX_RANGE).count > 1 ||
               param_floats(profile, P_SCALE).count > 1;
    return is_default(request, id);
}

static bool check_codes_are_the_profiles(const struct params *request)
{
    param_set deciding = (CODE_PARAMS & ~PROFILE_PARAMS) | FITTING_PARAMS | GRID_PARAMS |
                         BIT(P_ROTATION_SEED) | BIT(P_OFFSET) | BIT(P_CENTER);
    for (enum param id = 0; id < PARAMS && request->given & deciding; id++)
        if (request->given & deciding & BIT(id) && !agrees_with_profile(request, id))
            return fail_on(request->account->error, INVALID_PARAMETER, param_specs[id].name,
                           "%s differs from the profile's, so the codes would not be those that "
                           "profile_digest stands for; leave out %s, or profile_digest",
                           param_specs[id].name, param_specs[id].name);
    return true;
}

bool check_profile_digest(const struct params *request)
{
    struct bytes sent = param_text(request, P_PROFILE_DIGEST);
    struct error *error = request->account->error;
    /* A reply that is posted back has a digest but needs no profile: it carries its own grids. */
    if (!sent.size || (!request->profile && request->reads_replies))
        return true;
    if (!request->profile)
        return fail_on(error, MISSING_PARAMETER, "profile",
                       "profile_digest is given without the profile that it is of");
    if (bytes_is(sent, request->profile->digest))
        return request->reads_replies || check_codes_are_the_profiles(request);
    return fail_on(error, PROFILE_CHANGED, "profile_digest",
                   "this server's profile %s has the digest %s, not %s; its codes would not match "
                   "those that you have, so give every replica the same file",
                   quoted(request->profile->name).text, request->profile->digest,
                   quoted(sent).text);
}

/* FNV-1a is enough against accidents. The size comes first, so that parts cannot run together. */
static void digest_add(uint64_t *digest, const void *data, size_t size)
{
    *digest = (*digest ^ size) * 0x100000001b3;
    for (const uint8_t *byte = data; size--; byte++)
        *digest = (*digest ^ *byte) * 0x100000001b3;
}

void profile_make_digest(struct profile *profile)
{
    const struct params *params = &profile->params;
    const char *mode = read_mode(params, DTYPE_COUNT)->name;
    uint64_t digest = 0xcbf29ce484222325;
    digest_add(&digest, mode, strlen(mode));
    for (enum param id = 0; id < PARAMS; id++) {
        const struct param_spec *spec = &param_specs[id];
        if (id == P_MODE || !param_get(params, id) || is_default(params, id))
            continue;
        struct bytes text = spec->choice ? bytes_of(spec->choice(param_choice(params, id)))
                                         : param_text(params, id);
        double number =
            spec->kind == KIND_NUMBER ? (float)param_number(params, id) : param_number(params, id);
        digest_add(&digest, spec->name, strlen(spec->name));
        /* Adding 0 turns -0 into 0. */
        if (spec->kind == KIND_PER_SLICE) {
            struct floats list = param_floats(params, id);
            for (size_t i = 0; i < list.count; i++)
                digest_add(&digest, &(float){list.items[i] + 0.0f}, sizeof(float));
        } else if (text.size) {
            digest_add(&digest, text.data, text.size);
        } else {
            digest_add(&digest, &(double){number + 0.0}, sizeof number);
        }
    }
    snprintf(profile->digest, sizeof profile->digest, "%016" PRIx64, digest);
}

bool can_use_profile_table(const struct params *request, size_t slices)
{
    const struct profile *profile = request->profile;
    param_set harmless = PROFILE_PARAMS | BIT(P_AXIS);
    return profile && profile->table && profile->grids.count == slices &&
           !(request->given & (CODE_PARAMS | FITTING_PARAMS | GRID_PARAMS) & ~harmless);
}
