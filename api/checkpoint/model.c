#include "api/checkpoint/model.h"

#include <stdlib.h>

#include "api/checkpoint/layer_names.h"
#include "api/checkpoint/patterns.h"

static bool check_patterns(const struct params *params, enum param id)
{
    struct pattern_reader reader = patterns_of(params, id);
    size_t expressions = 0;
    for (struct pattern pattern; pattern_open_next(&reader, &pattern, params->account->error);) {
        expressions += pattern.code != NULL;
        pattern_close(&pattern);
    }
    if (expressions > MAX_EXPRESSIONS)
        return fail_on(params->account->error, INVALID_PARAMETER, param_specs[id].name,
                       "%s has %zu regular expressions, and the limit is %d; give exact names, "
                       "which have no limit, or join expressions with |",
                       param_specs[id].name, expressions, MAX_EXPRESSIONS);
    return !params->account->error->code;
}

bool model_open(struct model *model)
{
    const struct params *params = model->params;
    struct error *error = model->account->error;
    if (!param_get(params, P_SCHEME))
        return fail_on(error, MISSING_PARAMETER, "scheme", "scheme is required: one of %s",
                       choices_of(&param_specs[P_SCHEME]).text);
    const struct weight_scheme *scheme = model->scheme =
        &weight_schemes[param_choice(params, P_SCHEME)];
    size_t group_size = param_choice(params, P_GROUP_SIZE);
    model->block_columns = scheme->takes_group_size ? group_size : scheme->block_columns;
    if (group_size & (group_size - 1))
        return fail_on(error, INVALID_PARAMETER, "group_size",
                       "group_size is %zu; it must be 32, 64 or 128", group_size);
    if (param_get(params, P_GROUP_SIZE) && group_size != model->block_columns)
        return fail_on(error, INVALID_PARAMETER, "group_size",
                       "scheme %s has no choice of group_size; leave it out", scheme->name);
    return check_patterns(params, P_IGNORE) && check_patterns(params, P_TARGETS);
}

bool model_make_room(struct model *model, size_t shard_count)
{
    model->shard_count = shard_count;
    model->shards = buffer_extend_zeroed(model->account, &model->shard_storage,
                                         shard_count * sizeof(struct shard));
    return model->shards;
}

/* Even a tensor that is only copied must be sound, or the new shard would not be. */
static bool check_entry(const struct entry *entry, struct error *error)
{
    static const struct {
        const char *type_name;
        enum dtype as_wide;
    } others[] = {{"BOOL", DTYPE_UINT8}, {"F8_E8M0", DTYPE_UINT8}, {"C64", DTYPE_FLOAT64}};
    struct entry sized = *entry;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (!strcmp(entry->type_name, others[i].type_name))
            sized.dtype = others[i].as_wide;
    if (sized.dtype ==
        DTYPE_COUNT) { /* of a type that we do not know, only the shape can be checked */
        sized.dtype = DTYPE_UINT8;
        struct shape shape = shape_of(entry->dims ? entry->dims : &sized.rank, entry->rank);
        sized.end = sized.begin + shape_count(&shape, 0);
    }
    return entry_check(&sized, true, &(struct shape){0}, error);
}

static const char *copy_text(char **to, const char *text)
{
    const char *copy = *to;
    *to = stpcpy(*to, text) + 1;
    return copy;
}

bool model_add_shard(struct model *model, struct shard *shard, struct index index)
{
    struct error *error = model->account->error;
    size_t dims = 0, text_bytes = 0;
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        if (!check_entry(entry, error))
            return false;
        dims += entry->rank;
        text_bytes += strlen(entry->name) + strlen(entry->type_name) + 2;
    }
    for (const struct metadata *item = index.metadata; item < index.metadata + index.metadata_count;
         item++) {
        if (!item->value)
            return fail(error, MALFORMED_BODY, "%s in the metadata must be a string",
                        quoted(bytes_of(item->key)).text);
        text_bytes += strlen(item->key) + strlen(item->value) + 2;
    }
    size_t metadata_bytes = (index.metadata_count + 1) * sizeof(struct metadata);
    shard->tensors = buffer_extend(model->account, &shard->storage,
                                   index.count * sizeof(struct model_tensor) + metadata_bytes +
                                       dims * sizeof dims + text_bytes);
    if (!shard->tensors)
        return false;
    shard->metadata = (struct metadata *)(shard->tensors + index.count);
    size_t *next_dims = (size_t *)(shard->metadata + index.metadata_count + 1);
    char *text = (char *)(next_dims + dims);
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        struct entry copy = *entry;
        copy.name = copy_text(&text, entry->name);
        copy.type_name = copy_text(&text, entry->type_name);
        copy.dims = memcpy(next_dims, entry->dims, entry->rank * sizeof dims);
        next_dims += entry->rank;
        shard->tensors[shard->count++] = (struct model_tensor){.entry = copy};
    }
    for (const struct metadata *item = index.metadata; item < index.metadata + index.metadata_count;
         item++) {
        if (!strcmp(item->key, CONFIG_METADATA)) /* the new shard gets its own */
            continue;
        const char *key = copy_text(&text, item->key);
        shard->metadata[shard->metadata_count++] =
            (struct metadata){key, copy_text(&text, item->value)};
    }
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct model_tensor *const *)a)->entry.name,
                  (*(struct model_tensor *const *)b)->entry.name);
}

bool model_sort(struct model *model)
{
    size_t count = 0;
    for (size_t s = 0; s < model->shard_count; s++)
        count += model->shards[s].count;
    struct model_tensor **all = buffer_extend_zeroed(model->account, &model->by_name,
                                                     (count + 1) * sizeof(void *)),
                        **next = all;
    if (!all)
        return false;
    for (struct shard *shard = model->shards; shard < model->shards + model->shard_count; shard++)
        for (size_t i = 0; i < shard->count; i++)
            *next++ = &shard->tensors[i];
    qsort((void *)all, count, sizeof(void *), by_name);
    for (size_t i = 1; i < count; i++)
        if (!by_name(&all[i - 1], &all[i]))
            return fail(model->account->error, MALFORMED_BODY, "two shards have a tensor named %s",
                        quoted(bytes_of(all[i]->entry.name)).text);
    return true;
}

struct model_tensor *const *model_tensors(const struct model *model)
{
    assert(model->by_name.size);
    return BUFFER_ITEMS(&model->by_name, struct model_tensor *const);
}

static int by_parts(const void *key, const void *item)
{
    const struct bytes *parts = key;
    const char *name = (*(struct model_tensor *const *)item)->entry.name;
    for (size_t i = 0; i < 3; name += parts[i++].size) {
        int order = strncmp(parts[i].data, name, parts[i].size);
        if (order)
            return order;
    }
    return *name ? -1 : 0;
}

struct model_tensor *model_find(const struct model *model, struct bytes front, const char *middle,
                                const char *end)
{
    struct bytes parts[] = {front, bytes_of(middle), bytes_of(end)};
    struct model_tensor *const *found =
        bsearch(parts, model_tensors(model), BUFFER_COUNT(&model->by_name, void *) - 1,
                sizeof(void *), by_parts);
    return found ? *found : NULL;
}

bool is_weight_matrix(const struct model_tensor *tensor)
{
    return tensor->entry.rank == 2 && ends_with(tensor->entry.name, WEIGHT_SUFFIX);
}
