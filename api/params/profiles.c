#include "api/params/profiles.h"

const struct profile *profiles_find(const struct profiles *profiles, struct bytes name,
                                    struct error *error)
{
    for (size_t i = 0; profiles && i < profiles->count; i++)
        if (name.size == profiles->items[i].name.size &&
            bytes_is(name, profiles->items[i].name.data))
            return &profiles->items[i];
    error_set(error, NOT_FOUND, "profile", "there is no profile %s; GET /v1/profiles lists them",
              quoted(name).text);
    return NULL;
}

bool profiles_attach(const struct profiles *profiles, struct params *params)
{
    if (params->profile || !param_get(params, P_PROFILE))
        return true;
    params->profile =
        profiles_find(profiles, param_text(params, P_PROFILE), params->account->error);
    params->inherited = params->profile ? &params->profile->params : NULL;
    return params->profile;
}

bool profile_fits(const struct params *request, size_t slices)
{
    const struct profile *profile = request->profile;
    param_set harmless = BIT(P_PROFILE) | BIT(P_AXIS);
    return profile && profile->table && profile->grids.count == slices &&
           !(request->given & (CODE_PARAMS | FITTING_PARAMS | GRID_PARAMS) & ~harmless);
}
