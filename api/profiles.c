#include "api/profiles.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "api/formats/json.h"
#include "api/job.h"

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

static bool read_file(struct account *account, const char *path, struct buffer *contents)
{
    FILE *file = fopen(path, "rb");
    char block[4096];
    bool ok = file;
    for (size_t size; ok && (size = fread(block, 1, sizeof block, file));)
        ok = buffer_append(account, contents, (struct bytes){block, size});
    if (!file || ferror(file))
        ok = fail(account->error, INTERNAL_ERROR, "%s", strerror(errno));
    if (file)
        fclose(file);
    return ok;
}

static bool copy_floats(struct account *account, struct buffer *copy, const void *floats,
                        size_t count)
{
    return buffer_append(account, copy, (struct bytes){floats, count * sizeof(float)});
}

/* Checks the profile as a request would, and keeps the table if that needs nothing more. */
static bool try_out(struct profile *profile, struct job *job)
{
    struct params *params = &profile->params;
    struct quantizer *quantizer = &job->quantizer;
    struct shape shape;
    if (param_get(params, P_SHAPE) && !param_shape(params, &shape))
        return false;
    /* Requests may bring the type and the axis; the most lenient ones stand in for them. */
    job->params = *params;
    if (!param_get(params, P_AXIS) && !params_set(&job->params, P_AXIS, bytes_of("-1")))
        return false;
    bool is_unsigned = false;
    for (size_t i = 0; i < param_floats(params, P_ZERO_POINT).count; i++)
        is_unsigned |= param_floats(params, P_ZERO_POINT).items[i] > INT16_MAX;
    bool bytes_only = modes[param_choice(params, P_MODE)]->bytes_only;
    if (!quantizer_check(job, bytes_only ? DTYPE_INT8 : is_unsigned ? DTYPE_UINT16 : DTYPE_INT16))
        return false;
    if (quantizer->from_data || !quantizer->scheme.mode->fit || !param_get(params, P_T))
        return true;

    size_t slices = 1;
    for (size_t half = 0; half < 2; half++)
        if (quantizer->sources[half] != PARAMS &&
            param_floats(params, quantizer->sources[half]).count > 1)
            slices = param_floats(params, quantizer->sources[half]).count;
    job->intake.layout = (struct layout){slices, 1};
    if (!quantizer_start(job) ||
        !copy_floats(params->account, &profile->grid_storage, quantizer->grids.mins, 2 * slices) ||
        !copy_floats(params->account, &profile->table_storage, quantizer->plan.table,
                     TABLE_FLOATS(slices)))
        return false;
    float *grids = (float *)profile->grid_storage.data;
    profile->grids = (struct grids){slices, {grids}, {grids + slices}};
    profile->table = (const float *)profile->table_storage.data;
    return true;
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
        !read_file(account, path, &profile->json_storage))
        return false;
    profile->name = bytes_of(profile->name_storage.data);
    profile->json = buffer_bytes(&profile->json_storage);
    bytes_drop_prefix(&profile->json, UTF8_BOM);
    if (profile > profiles->items && bytes_is(name, profile[-1].name.data))
        return fail(account->error, INVALID_PARAMETER,
                    "another profile's name differs only in letter case");
    profile->params =
        (struct params){.account = account, .accepted = QUANTIZE_PARAMS & ~BIT(P_PROFILE)};

    struct account scratch = {.budget = account->budget, .error = account->error};
    struct job job = {.account = &scratch, .error = account->error};
    bool ok = json_read_params(&profile->params, &scratch, profile->json) && try_out(profile, &job);
    account_close(&scratch);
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
            struct error cause = profiles->error;
            profiles->error.code = NO_ERROR;
            error_set(&profiles->error, cause.code, cause.parameter, "profile %s: %s", file,
                      cause.message);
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

bool profile_fits(const struct profile *profile, const struct params *request, size_t slices)
{
    param_set harmless = BIT(P_PROFILE) | BIT(P_AXIS);
    return profile->table && profile->grids.count == slices &&
           !(request->given & (CODE_PARAMS | FITTING_PARAMS | GRID_PARAMS) & ~harmless);
}
