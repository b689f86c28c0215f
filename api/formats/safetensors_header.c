/* What a safetensors header says: its parameters, and where the tensors that we need lie. */
#include <math.h>
#include <stdlib.h>

#include "api/formats/safetensors.h"
#include "api/json_tree.h"

struct entry {
    const cJSON *json; /* its name is json->string */
    size_t begin, end;
};

struct entries {
    struct entry *items;
    size_t count;
};

static const cJSON *field(const struct entry *entry, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(entry->json, name);
}

static struct quotation name_of(const struct entry *entry)
{
    return quoted(bytes_of(entry->json->string));
}

static bool read_size(const cJSON *json, size_t *size)
{
    double value = cJSON_GetNumberValue(json);
    bool is_size = value >= 0 && value <= (double)MAX_VALUES && value == rint(value);
    *size = is_size ? (size_t)value : 0;
    return is_size;
}

static bool read_metadata(struct job *job, const cJSON *metadata)
{
    if (!cJSON_IsObject(metadata) && !cJSON_IsNull(metadata))
        return fail(job->error, MALFORMED_BODY, METADATA_KEY " must be an object of strings");
    for (const cJSON *item = metadata->child; item; item = item->next) {
        struct bytes key = bytes_trim(bytes_of(item->string));
        enum param id;
        if (!bytes_drop_prefix(&key, PARAM_PREFIX))
            continue;
        if (!cJSON_IsString(item))
            return fail(job->error, MALFORMED_BODY, "%s in " METADATA_KEY " must be a string",
                        quoted(bytes_of(item->string)).text);
        if (!params_find(&job->params, key, &id) ||
            !params_set(&job->params, id, bytes_of(item->valuestring)))
            return false;
    }
    return true;
}

static bool read_entry(struct job *job, const cJSON *json, struct buffer *list)
{
    struct entry *entry = buffer_extend(job->account, list, sizeof *entry);
    if (!entry)
        return false;
    entry->json = json;
    const cJSON *offsets = cJSON_IsObject(json) ? field(entry, "data_offsets") : NULL;
    return (cJSON_IsArray(offsets) && cJSON_GetArraySize(offsets) == 2 &&
            read_size(cJSON_GetArrayItem(offsets, 0), &entry->begin) &&
            read_size(cJSON_GetArrayItem(offsets, 1), &entry->end) && entry->begin <= entry->end &&
            cJSON_IsString(field(entry, "dtype")) && cJSON_IsArray(field(entry, "shape"))) ||
           fail(job->error, MALFORMED_BODY,
                "tensor %s needs a dtype, a shape and two ascending data_offsets",
                name_of(entry).text);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->json->string, ((const struct entry *)b)->json->string);
}

static int by_offset(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    return x->begin != y->begin ? (x->begin > y->begin) - (x->begin < y->begin)
                                : (x->end > y->end) - (x->end < y->end);
}

/* Leaves the entries sorted by offset. */
static bool check_entries(struct job *job, struct entries all, size_t *data_bytes)
{
    if (!all.count)
        return fail(job->error, MALFORMED_BODY, "the safetensors file holds no tensor");
    qsort(all.items, all.count, sizeof *all.items, by_name);
    for (size_t i = 1; i < all.count; i++)
        if (!by_name(&all.items[i - 1], &all.items[i]))
            return fail(job->error, MALFORMED_BODY, "two tensors are named %s",
                        name_of(&all.items[i]).text);
    qsort(all.items, all.count, sizeof *all.items, by_offset);
    for (size_t i = 0; i < all.count; *data_bytes = all.items[i++].end)
        if (all.items[i].begin != *data_bytes)
            return fail(
                job->error, MALFORMED_BODY,
                "tensor %s starts at offset %zu, not %zu; tensors may not overlap or leave gaps",
                name_of(&all.items[i]).text, all.items[i].begin, *data_bytes);
    return true;
}

static const struct entry *entry_named(struct entries all, struct bytes name)
{
    for (const struct entry *entry = all.items; entry < all.items + all.count; entry++)
        if (strlen(entry->json->string) == name.size &&
            !memcmp(entry->json->string, name.data, name.size))
            return entry;
    return NULL;
}

/* Null on failure. Parameter tensors count only beside an input that has our own name for it. */
static const struct entry *find_input(struct job *job, struct entries all, bool *has_params)
{
    struct bytes wanted = param_text(&job->params, P_TENSOR);
    const struct entry *input = entry_named(all, wanted.size ? wanted : bytes_of("input"));
    if (!input && !wanted.size && job->operation->reads_codes)
        input = entry_named(all, bytes_of("output"));
    *has_params = input && !wanted.size;
    if (input || (all.count == 1 && !wanted.size))
        return input ? input : all.items;

    char names[200];
    struct writer writer = WRITER_ON(names);
    for (size_t i = 0; i < all.count && writer.size < sizeof names / 2; i++)
        write_choice(&writer, name_of(&all.items[i]).text);
    error_set(job->error, wanted.size ? INVALID_PARAMETER : MISSING_PARAMETER, "tensor",
              "no tensor is named %s; give tensor=NAME with one of the file's %zu, such as %s",
              quoted(wanted.size ? wanted : bytes_of("input")).text, all.count, names);
    return NULL;
}

static bool add_segment(struct job *job, const struct entry *entry, enum param param,
                        struct shape *shape, struct contents *contents)
{
    const char *tag = field(entry, "dtype")->valuestring;
    enum dtype dtype = 0;
    while (dtype < DTYPE_COUNT && strcmp(tag, safetensors_dtypes[dtype]) != 0)
        dtype++;
    if (dtype == DTYPE_COUNT)
        return fail(
            job->error, MALFORMED_BODY,
            "tensor %s has the unsupported dtype %s; use F16, BF16, F32, F64 or an integer type",
            name_of(entry).text, quoted(bytes_of(tag)).text);
    size_t dim;
    for (const cJSON *item = field(entry, "shape")->child; item; item = item->next)
        if (!read_size(item, &dim) || !shape_add(shape, dim))
            return fail(
                job->error, MALFORMED_BODY,
                "the shape of tensor %s must be up to %d sizes, of up to 2^53 values in all",
                name_of(entry).text, MAX_RANK);
    size_t bytes = shape_count(shape, 0) * dtypes[dtype].bytes;
    if (bytes != entry->end - entry->begin)
        return fail(job->error, MALFORMED_BODY,
                    "tensor %s has %zu bytes, but %s of shape %s takes %zu", name_of(entry).text,
                    entry->end - entry->begin, tag, shape_text(shape).text, bytes);
    contents->segments[contents->count++] =
        (struct segment){param, dtype, entry->begin, entry->end};
    return true;
}

static bool names_param(const struct job *job, const char *name)
{
    for (const struct param_spec *spec = param_specs; spec < param_specs + PARAMS; spec++)
        if (spec->kind == KIND_PER_SLICE &&
            (!strcmp(name, spec->name) ||
             (job->params.reads_replies && spec->reply_name && !strcmp(name, spec->reply_name))))
            return true;
    return false;
}

static bool pick_segments(struct job *job, struct entries all, struct contents *contents)
{
    bool has_params, ok = true;
    const struct entry *input = find_input(job, all, &has_params);
    for (const struct entry *entry = all.items; input && ok && entry < all.items + all.count;
         entry++) {
        enum param id;
        if (entry == input)
            ok = add_segment(job, entry, PARAMS, &job->intake.own_shape, contents);
        else if (has_params && names_param(job, entry->json->string))
            ok = params_find(&job->params, bytes_of(entry->json->string), &id) &&
                 add_segment(job, entry, id, &(struct shape){0}, contents);
    }
    return input && ok;
}

static bool read_tree(struct job *job, const cJSON *tree, struct buffer *list,
                      struct contents *contents)
{
    if (!cJSON_IsObject(tree))
        return fail(job->error, MALFORMED_BODY, "the safetensors header must be a JSON object");
    for (const cJSON *item = tree->child; item; item = item->next)
        if (!(strcmp(item->string, METADATA_KEY) ? read_entry(job, item, list)
                                                 : read_metadata(job, item)))
            return false;
    struct entries all = {(struct entry *)list->data, list->size / sizeof(struct entry)};
    return check_entries(job, all, &contents->data_bytes) && job_find_profile(job) &&
           pick_segments(job, all, contents);
}

bool safetensors_read_header(struct job *job, struct bytes header, struct contents *contents)
{
    struct buffer arena = {0}, list = {0};
    const cJSON *tree = json_parse(job->account, &arena, header, "the safetensors header");
    bool ok = tree && read_tree(job, tree, &list, contents);
    buffer_free(job->account, &list);
    buffer_free(job->account, &arena);
    return ok;
}
