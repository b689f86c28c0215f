#include "api/formats/safetensors_header.h"

#include <math.h>
#include <stdlib.h>

#include "api/base/json_tree.h"

static const char *const safetensors_dtypes[DTYPE_COUNT] = {
    [DTYPE_E4M3] = "F8_E4M3", [DTYPE_E5M2] = "F8_E5M2",  [DTYPE_E2M1] = "F4",
    [DTYPE_INT8] = "I8",      [DTYPE_UINT8] = "U8",      [DTYPE_INT16] = "I16",
    [DTYPE_UINT16] = "U16",   [DTYPE_INT32] = "I32",     [DTYPE_UINT32] = "U32",
    [DTYPE_INT64] = "I64",    [DTYPE_UINT64] = "U64",    [DTYPE_FLOAT16] = "F16",
    [DTYPE_FLOAT32] = "F32",  [DTYPE_BFLOAT16] = "BF16", [DTYPE_FLOAT64] = "F64",
};

static bool read_size(const cJSON *json, size_t *size)
{
    double value = cJSON_GetNumberValue(json);
    bool is_size = value >= 0 && value <= (double)MAX_VALUES && value == rint(value);
    *size = is_size ? (size_t)value : 0;
    return is_size;
}

static bool read_metadata(struct account *account, const cJSON *json, struct buffer *list)
{
    if (!cJSON_IsObject(json) && !cJSON_IsNull(json))
        return fail(account->error, MALFORMED_BODY, METADATA_KEY " must be an object of strings");
    for (const cJSON *item = json->child; item; item = item->next) {
        struct metadata *metadata = BUFFER_ADD(account, list, struct metadata);
        if (!metadata)
            return false;
        *metadata = (struct metadata){item->string, cJSON_GetStringValue(item)};
    }
    return true;
}

/* A bad shape is not refused here, as it does no harm in a tensor that nobody wants. */
static void read_shape(const cJSON *json, struct entry *entry, struct buffer *dims)
{
    struct shape shape;
    shape.rank = 0;
    size_t dim;
    for (const cJSON *item = json->child; item; item = item->next)
        if (!read_size(item, &dim) || !shape_add(&shape, dim))
            return;
    assert(dims->size + shape.rank * sizeof dim <= dims->capacity);
    entry->rank = shape.rank;
    entry->dims = memcpy(dims->data + dims->size, shape.dims, shape.rank * sizeof dim);
    dims->size += shape.rank * sizeof dim;
}

static const cJSON *field(const cJSON *json, const char *name)
{
    return cJSON_IsObject(json) ? cJSON_GetObjectItemCaseSensitive(json, name) : NULL;
}

static bool read_entry(struct account *account, const cJSON *json,
                       struct safetensors_header *header)
{
    struct entry *entry = BUFFER_ADD(account, &header->entries, struct entry);
    if (!entry)
        return false;
    const cJSON *offsets = field(json, "data_offsets"), *shape = field(json, "shape");
    entry->name = json->string;
    entry->type_name = cJSON_GetStringValue(field(json, "dtype"));
    if (!cJSON_IsArray(offsets) || cJSON_GetArraySize(offsets) != 2 ||
        !read_size(cJSON_GetArrayItem(offsets, 0), &entry->begin) ||
        !read_size(cJSON_GetArrayItem(offsets, 1), &entry->end) || entry->begin > entry->end ||
        !entry->type_name || !cJSON_IsArray(shape))
        return fail(account->error, MALFORMED_BODY,
                    "tensor %s needs a dtype, a shape and two ascending data_offsets",
                    quoted(bytes_of(entry->name)).text);
    while (entry->dtype < DTYPE_COUNT &&
           (!safetensors_dtypes[entry->dtype] ||
            strcmp(entry->type_name, safetensors_dtypes[entry->dtype]) != 0))
        entry->dtype++;
    read_shape(shape, entry, &header->dims);
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static int by_offset(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    return x->begin != y->begin ? (x->begin > y->begin) - (x->begin < y->begin)
                                : (x->end > y->end) - (x->end < y->end);
}

/* Leaves the entries sorted by offset. */
static bool check_entries(struct error *error, struct entry *entries, size_t count,
                          size_t *data_bytes)
{
    qsort(entries, count, sizeof *entries, by_name);
    for (size_t i = 1; i < count; i++)
        if (!by_name(&entries[i - 1], &entries[i]))
            return fail(error, MALFORMED_BODY, "two tensors are named %s",
                        quoted(bytes_of(entries[i].name)).text);
    qsort(entries, count, sizeof *entries, by_offset);
    for (size_t i = 0; i < count; *data_bytes = entries[i++].end)
        if (entries[i].begin != *data_bytes)
            return fail(
                error, MALFORMED_BODY,
                "tensor %s starts at offset %zu, not %zu; tensors may not overlap or leave gaps",
                quoted(bytes_of(entries[i].name)).text, entries[i].begin, *data_bytes);
    return true;
}

/* The entries point into the dimensions, so those get all their room at once and never move. */
static bool reserve(struct account *account, const cJSON *tree, struct safetensors_header *header)
{
    size_t dims = 0;
    for (const cJSON *item = tree->child; item; item = item->next)
        dims += min_size((size_t)cJSON_GetArraySize(field(item, "shape")), MAX_RANK);
    return buffer_reserve(account, &header->dims, dims * sizeof(size_t)) &&
           buffer_reserve(account, &header->metadata, 0) &&
           buffer_reserve(account, &header->entries, 0);
}

bool safetensors_check_length(size_t length, struct error *error)
{
    if (length > UINT32_MAX)
        return fail(error, MALFORMED_BODY,
                    "it does not start like a safetensors file; a pickled checkpoint (.pt, "
                    ".bin) must be saved as safetensors first");
    if (length > MAX_STRUCTURE_BYTES)
        return fail(error, TOO_LARGE,
                    "the safetensors header has %zu bytes; the limit is %d, so send fewer tensors",
                    length, MAX_STRUCTURE_BYTES);
    return true;
}

bool safetensors_read_header(struct account *account, struct bytes json,
                             struct safetensors_header *header)
{
    const cJSON *tree = json_parse(account, &header->tree, json, "the safetensors header");
    if (!cJSON_IsObject(tree))
        return fail(account->error, MALFORMED_BODY, "the safetensors header must be a JSON object");
    if (!reserve(account, tree, header))
        return false;
    for (const cJSON *item = tree->child; item; item = item->next)
        if (!(strcmp(item->string, METADATA_KEY) ? read_entry(account, item, header)
                                                 : read_metadata(account, item, &header->metadata)))
            return false;
    /* qsort() allocates two pointers an entry behind the budget's back, so we pay for as many. */
    size_t sorting_bytes = BUFFER_COUNT(&header->entries, struct entry) * 2 * sizeof(void *);
    if (!buffer_reserve(account, &header->entries, header->entries.size + sorting_bytes))
        return false;
    struct index *index = &header->index;
    *index = (struct index){BUFFER_ITEMS(&header->entries, struct entry),
                            BUFFER_COUNT(&header->entries, struct entry),
                            BUFFER_ITEMS(&header->metadata, struct metadata),
                            BUFFER_COUNT(&header->metadata, struct metadata)};
    return check_entries(account->error, index->entries, index->count, &header->data_bytes);
}

bool safetensors_write_header(struct account *account, struct index index, struct buffer *out)
{
    assert(!out->size);
    buffer_printf(account, out, "%*s{\"" METADATA_KEY "\":{", LENGTH_BYTES, "");
    for (size_t i = 0; i < index.metadata_count; i++) {
        buffer_append(account, out, bytes_of(i ? "," : ""));
        buffer_append_json(account, out, bytes_of(index.metadata[i].key));
        buffer_append(account, out, bytes_of(":"));
        buffer_append_json(account, out, bytes_of(index.metadata[i].value));
    }
    buffer_append(account, out, bytes_of("}"));
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        struct shape shape = shape_of(entry->dims, entry->rank);
        buffer_append(account, out, bytes_of(","));
        buffer_append_json(account, out, bytes_of(entry->name));
        buffer_append(account, out, bytes_of(":{\"dtype\":"));
        buffer_append_json(
            account, out,
            bytes_of(entry->type_name ? entry->type_name : safetensors_dtypes[entry->dtype]));
        buffer_printf(account, out, ",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                      shape_text(&shape).text, entry->begin, entry->end);
    }
    buffer_printf(account, out, "}%*s", (int)(-(out->size + 1) % DTYPE_MAX_BYTES), "");
    if (account->error->code)
        return false;
    memcpy(out->data, &(size_t){out->size - LENGTH_BYTES}, LENGTH_BYTES);
    return true;
}
