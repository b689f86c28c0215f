#include "api/profile_files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "api/base/file.h"
#include "api/formats/json_read.h"
#include "api/tensor/conversion.h"

#define SUFFIX ".json"

static int is_profile_file(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return entry->d_name[0] != '.' && length > strlen(SUFFIX) &&
           !strcasecmp(entry->d_name + length - strlen(SUFFIX), SUFFIX);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcasecmp((*a)->d_name, (*b)->d_name);
}

static bool copy_floats(struct account *account, struct buffer *copy, const void *floats,
                        size_t count)
{
    return buffer_append(account, copy, (struct bytes){floats, count * sizeof(float)});
}

/* Requests may bring the type. This one stands in for it, as it accepts the most profiles. */
static enum dtype lenient_type(const struct params *params)
{
    const struct mode *mode = read_mode(params, DTYPE_COUNT);
    if (mode->bytes_only || mode->has_e8m0_scale)
        return mode->bytes_only ? DTYPE_INT8 : DTYPE_E4M3;
    struct floats zero_points = param_floats(params, P_ZERO_POINT);
    for (size_t i = 0; i < zero_points.count; i++)
        if (zero_points.items[i] > INT16_MAX)
            return DTYPE_UINT16;
    return DTYPE_INT16;
}

static bool keep_table(struct profile *profile, struct conversion *conversion)
{
    struct account *account = profile->params.account;
    size_t slices = 1;
    for (size_t half = 0; half < 2; half++) {
        enum param id = conversion->grid_params[half];
        if (id != PARAMS && param_floats(&profile->params, id).count > 1)
            slices = param_floats(&profile->params, id).count;
    }
    if (!conversion_start(conversion, &(struct tensor){.layout = {slices, 1}}) ||
        !copy_floats(account, &profile->grid_storage, conversion->grids.mins, slices) ||
        !copy_floats(account, &profile->grid_storage, conversion->grids.maxes, slices) ||
        !copy_floats(account, &profile->table_storage, conversion->plan.rows[0],
                     TABLE_FLOATS(slices)))
        return false;
    float *grids = BUFFER_ITEMS(&profile->grid_storage, float);
    profile->grids = (struct grids){slices, {grids}, {grids + slices}};
    profile->table = BUFFER_ITEMS(&profile->table_storage, float);
    struct plan clamp;
    if (conversion_clamp(conversion, &clamp) &&
        copy_floats(account, &profile->backward_storage, clamp.rows[0], TABLE_FLOATS(slices)))
        profile->backward_table = BUFFER_ITEMS(&profile->backward_storage, float);
    return !account->error->code;
}

/* Checks the profile as a request's parameters are checked, and makes its table if it can. */
static bool try_out(struct profile *profile, struct conversion *conversion)
{
    /* These stand for a request that names the profile, and brings the axis if that is missing. */
    struct params params = {conversion->account, .inherited = &profile->params,
                            .inheritable = QUANTIZE_PARAMS};
    struct shape shape;
    if (!check_range_order(&profile->params, P_MIN_RANGE, P_MAX_RANGE) ||
        (param_get(&params, P_SHAPE) && !param_shape(&params, &shape)) ||
        (!param_get(&params, P_AXIS) && !params_set(&params, P_AXIS, bytes_of("-1"))))
        return false;
    conversion->params = &params;
    bool ok =
        conversion_check(conversion, lenient_type(&params)) &&
        (conversion->from_data || conversion->scheme.block_size || !conversion->scheme.mode->fit ||
         !param_get(&params, P_T) || keep_table(profile, conversion));
    conversion->params = NULL;
    return ok;
}

static bool load_profile(struct profiles *profiles, struct profile *profile, const char *path,
                         struct bytes name)
{
    struct account *account = &profiles->account;
    if (!is_utf8(name) || bytes_trim(name).size != name.size)
        return fail(account->error, INVALID_PARAMETER,
                    "its name must be UTF-8, with no space around it");
    if (!buffer_append(account, &profile->name_storage, name) ||
        !buffer_append(account, &profile->name_storage, (struct bytes){"", 1}) ||
        !file_read(account, path, &profile->json_storage))
        return false;
    profile->name = bytes_of(profile->name_storage.data);
    profile->json = buffer_bytes(&profile->json_storage);
    bytes_drop_prefix(&profile->json, UTF8_BOM);
    if (profile > profiles->items && bytes_is(name, profile[-1].name.data))
        return fail(account->error, INVALID_PARAMETER,
                    "another profile's name differs only in letter case");
    profile->params =
        (struct params){.account = account, .accepted = QUANTIZE_PARAMS & ~PROFILE_PARAMS};

    struct account scratch = {.budget = account->budget, .error = account->error};
    struct conversion conversion = {.account = &scratch, .engine = &(struct engine){0}};
    bool ok = json_read_params(&profile->params, profile->json) && try_out(profile, &conversion);
    account_close(&scratch);
    if (ok)
        profile_make_digest(profile);
    return ok;
}

bool profiles_load(struct profiles *profiles, const char *folder)
{
    *profiles =
        (struct profiles){.account = {.budget = &profiles->budget, .error = &profiles->error}};
    budget_init(&profiles->budget, SIZE_MAX / 4);
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, is_profile_file, by_name) : 0;
    if (count < 0)
        return fail(&profiles->error, INTERNAL_ERROR, "profiles folder %s: %s", folder,
                    strerror(errno));
    profiles->items = buffer_extend_zeroed(&profiles->account, &profiles->storage,
                                           (size_t)count * sizeof(struct profile));
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, file);
        if (!profiles->error.code &&
            !load_profile(profiles, &profiles->items[profiles->count++], path,
                          (struct bytes){file, strlen(file) - strlen(SUFFIX)})) {
            error_prefix(&profiles->error, "profile %s", file);
        }
        free(entries[i]);
    }
    free(entries);
    return !profiles->error.code;
}

void profiles_free(struct profiles *profiles)
{
    account_close(&profiles->account);
    budget_trim(&profiles->budget, INT64_MAX);
}
