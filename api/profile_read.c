#include "api/profile_read.h"

#include <stdlib.h>

#include "api/formats/json/read.h"
#include "api/tensor/conversion.h"

/* A profile may leave T to its requests. It is then checked with the type that allows the most. */
static enum dtype stand_in_type(const struct params *params)
{
    const struct mode *mode = read_mode(params, DTYPE_COUNT);
    if (mode->bytes_only)
        return DTYPE_INT8;
    if (mode->has_e8m0_scale)
        return DTYPE_E4M3;
    struct floats zero_points = param_floats(params, P_ZERO_POINT);
    for (size_t i = 0; i < zero_points.count; i++)
        if (zero_points.items[i] > INT16_MAX)
            return DTYPE_UINT16;
    return DTYPE_INT16;
}

static float *copy_floats(float **next, const float *floats, size_t count)
{
    if (!floats)
        return NULL;
    float *copy = memcpy(*next, floats, count * sizeof(float));
    *next += count;
    return copy;
}

static bool keep_table(struct profile *profile, struct conversion *conversion)
{
    size_t slices = 1;
    for (enum param id = 0; id < PARAMS; id++)
        if (BIT(id) & GRID_PARAMS)
            slices = max_size(slices, param_floats(&profile->params, id).count);
    struct ranges covered;
    if (!conversion_start(conversion, &(struct tensor){.layout = {slices, 1}}))
        return false;
    if (!conversion_covered_ranges(conversion, &covered))
        return false;
    struct grids grids = conversion->grids;
    size_t arrays = 2 + (grids.mins ? 2u : 0) + (grids.scales ? 2u : 0);
    float *next = buffer_extend(&profile->account, &profile->number_storage,
                                (TABLE_FLOATS(slices) + arrays * slices) * sizeof(float));
    if (!next)
        return false;
    profile->table = copy_floats(&next, conversion->plan.rows[0], TABLE_FLOATS(slices));
    profile->grids.count = profile->covered.count = slices;
    profile->grids.mins = copy_floats(&next, grids.mins, slices);
    profile->grids.maxes = copy_floats(&next, grids.maxes, slices);
    profile->grids.scales = copy_floats(&next, grids.scales, slices);
    profile->grids.zero_points = copy_floats(&next, grids.zero_points, slices);
    profile->covered.mins = copy_floats(&next, covered.mins, slices);
    profile->covered.maxes = copy_floats(&next, covered.maxes, slices);
    return true;
}

/* Checks the profile as a request's parameters are checked, and makes its table if it can. */
static bool check_and_plan(struct profile *profile, struct conversion *conversion)
{
    /* These stand for a request that names the profile, and brings the axis if that is missing. */
    struct params params = {conversion->account, .inherited = &profile->params,
                            .inheritable = QUANTIZE_PARAMS};
    struct shape shape;
    if (!check_range_order(&profile->params, P_MIN_RANGE, P_MAX_RANGE))
        return false;
    if (param_get(&params, P_SHAPE) && !param_shape(&params, &shape))
        return false;
    if (!param_get(&params, P_AXIS) && !params_set(&params, P_AXIS, bytes_of("-1")))
        return false;
    conversion->params = &params;
    bool ok = conversion_check(conversion, stand_in_type(&params));
    const struct quantizer *quantizer = &conversion->quantizer;
    bool decides_codes = ok && param_get(&params, P_T) && quantizer->mode->fit &&
                         !quantizer->block_size && !conversion->from_data;
    if (decides_codes)
        ok = keep_table(profile, conversion);
    conversion->params = NULL;
    return ok;
}

static bool fill(struct profile *profile, struct bytes name, struct bytes json)
{
    struct account *account = &profile->account;
    if (!is_utf8(name) || bytes_trim(name).size != name.size)
        return fail(account->error, INVALID_PARAMETER,
                    "its name must be UTF-8, with no space around it");
    if (!account_charge(account, sizeof *profile))
        return false;
    if (!buffer_append(account, &profile->name_storage, name))
        return false;
    if (!buffer_extend_zeroed(account, &profile->name_storage, 1))
        return false;
    if (!buffer_append(account, &profile->json_storage, json))
        return false;
    profile->name = bytes_of(profile->name_storage.data);
    profile->json = buffer_bytes(&profile->json_storage);
    profile->params =
        (struct params){.account = account, .accepted = QUANTIZE_PARAMS & ~PROFILE_PARAMS};
    if (!json_read_params(&profile->params, profile->json))
        return false;
    buffer_free(account, &profile->params.incoming);

    size_t width = param_row(&profile->params, P_INPUT_MEAN).width;
    profile->recent.means =
        buffer_extend_zeroed(account, &profile->recent_storage, width * sizeof(double));
    if (!profile->recent.means)
        return false;

    struct account scratch = {.budget = account->budget, .error = account->error};
    struct conversion conversion = {.account = &scratch, .engine = &(struct engine){0}};
    bool is_usable = check_and_plan(profile, &conversion);
    account_close(&scratch);
    return is_usable;
}

struct profile *profile_read(struct budget *budget, struct bytes name, struct bytes json,
                             struct error *error)
{
    struct profile *profile = malloc(sizeof *profile);
    if (!profile) {
        refuse_out_of_memory(error);
        return NULL;
    }
    *profile = (struct profile){.references = 1, .account = {.budget = budget, .error = error}};
    if (!fill(profile, name, json)) {
        profile_release(profile);
        return NULL;
    }
    profile->account.error = NULL; /* it is the caller's, and nothing can fail from here on */
    profile_make_digest(profile);
    return profile;
}
