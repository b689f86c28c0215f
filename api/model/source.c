#include "api/model/source.h"

#include <stdlib.h>
#include <unistd.h>

#include "api/params/table.h"

bool source_make_room(struct source *source, size_t most_shards)
{
    source->shards = buffer_extend_zeroed(source->account, &source->shard_storage,
                                          most_shards * sizeof(struct shard));
    return source->shards;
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
    /* An unknown type has no known width, so only the shape is checked. */
    if (sized.dtype == DTYPE_COUNT) {
        sized.dtype = DTYPE_UINT8;
        if (entry->dims) {
            struct shape shape = shape_of(entry->dims, entry->rank);
            sized.end = sized.begin + shape_count(&shape, 0);
        }
    }
    return entry_check(&sized, true, &(struct shape){0}, error);
}

/* Checks a header, and adds up the room that a copy of it takes. */
static bool measure_index(struct index index, size_t *dims, size_t *text_bytes, struct error *error)
{
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        if (!check_entry(entry, error))
            return false;
        *dims += entry->rank;
        *text_bytes += strlen(entry->name) + strlen(entry->type_name) + 2;
    }
    for (size_t i = 0; i < index.metadata_count; i++) {
        const struct metadata *item = &index.metadata[i];
        if (!item->value)
            return fail(error, MALFORMED_BODY, "%s in the metadata must be a string",
                        quoted(bytes_of(item->key)).text);
        *text_bytes += strlen(item->key) + strlen(item->value) + 2;
    }
    return true;
}

static const char *copy_text(char **to, const char *text)
{
    const char *copy = *to;
    *to = stpcpy(*to, text) + 1;
    return copy;
}

bool source_add_shard(struct source *source, struct index index)
{
    assert(source->shard_count < BUFFER_COUNT(&source->shard_storage, struct shard));
    struct shard *shard = &source->shards[source->shard_count];
    size_t dims = 0, text_bytes = 0;
    if (!measure_index(index, &dims, &text_bytes, source->account->error))
        return false;
    shard->tensors = buffer_extend(source->account, &shard->storage,
                                   index.count * sizeof(struct source_tensor) +
                                       index.metadata_count * sizeof(struct metadata) +
                                       dims * sizeof(size_t) + text_bytes);
    if (!shard->tensors)
        return false;
    shard->metadata = (struct metadata *)(shard->tensors + index.count);
    size_t *next_dims = (size_t *)(shard->metadata + index.metadata_count);
    char *text = (char *)(next_dims + dims);
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        struct entry copy = *entry;
        copy.name = copy_text(&text, entry->name);
        copy.type_name = copy_text(&text, entry->type_name);
        copy.dims = memcpy(next_dims, entry->dims, entry->rank * sizeof(size_t));
        next_dims += entry->rank;
        shard->tensors[shard->count++] =
            (struct source_tensor){copy, shard, .number = source->tensor_count++};
        source->stored_bytes += entry->end - entry->begin;
    }
    for (size_t i = 0; i < index.metadata_count; i++) {
        if (!strcmp(index.metadata[i].key, CONFIG_METADATA)) /* the new shard gets its own */
            continue;
        struct metadata *copy = &shard->metadata[shard->metadata_count++];
        copy->key = copy_text(&text, index.metadata[i].key);
        copy->value = copy_text(&text, index.metadata[i].value);
    }
    shard->number = source->shard_count++;
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct source_tensor *const *)a)->entry.name,
                  (*(const struct source_tensor *const *)b)->entry.name);
}

bool source_sort(struct source *source)
{
    source->by_name.size = 0;
    const struct source_tensor **all =
        buffer_extend(source->account, &source->by_name, source->tensor_count * sizeof(void *));
    if (!all)
        return false;
    for (struct shard *shard = source->shards; shard < source->shards + source->shard_count;
         shard++)
        for (size_t i = 0; i < shard->count; i++)
            all[shard->tensors[i].number] = &shard->tensors[i];
    qsort((void *)all, source->tensor_count, sizeof(void *), by_name);
    for (size_t i = 1; i < source->tensor_count; i++)
        if (!by_name(&all[i - 1], &all[i]))
            return fail(source->account->error, MALFORMED_BODY, "there are two tensors named %s",
                        quoted(bytes_of(all[i]->entry.name)).text);
    return true;
}

const struct source_tensor *source_next(const struct source *source,
                                        const struct source_tensor *tensor)
{
    if (tensor && tensor + 1 < tensor->shard->tensors + tensor->shard->count)
        return tensor + 1;
    for (size_t i = tensor ? tensor->shard->number + 1 : 0; i < source->shard_count; i++)
        if (source->shards[i].count)
            return source->shards[i].tensors;
    return NULL;
}

enum { NAME_PARTS = 3 };

static int by_parts(const void *key, const void *item)
{
    const struct bytes *parts = key;
    const char *name = (*(const struct source_tensor *const *)item)->entry.name;
    for (size_t i = 0; i < NAME_PARTS; i++) {
        int order = strncmp(parts[i].data, name, parts[i].size);
        if (order)
            return order;
        name += parts[i].size;
    }
    return *name ? -1 : 0;
}

const struct source_tensor *source_find(const struct source *source, struct bytes front,
                                        const char *middle, const char *end)
{
    struct bytes parts[NAME_PARTS] = {front, bytes_of(middle), bytes_of(end)};
    const struct source_tensor *const *found =
        bsearch(parts, source_tensors(source), BUFFER_COUNT(&source->by_name, void *),
                sizeof(void *), by_parts);
    return found ? *found : NULL;
}

void source_reader_close(struct source_reader *reader)
{
    if (reader->file >= 0)
        close(reader->file);
    while (reader->scratch.data) {
        struct buffer *last = &reader->scratch;
        while (BUFFER_ITEMS(last, struct scratch)->next.data)
            last = &BUFFER_ITEMS(last, struct scratch)->next;
        buffer_free(reader->account, &BUFFER_ITEMS(last, struct scratch)->kept.bytes);
        buffer_free(reader->account, &BUFFER_ITEMS(last, struct scratch)->bytes);
        buffer_free(reader->account, last);
    }
    buffer_free(reader->account, &reader->bytes);
    *reader = source_reader(reader->account);
}

bool source_fetch_rows(const struct source *source, struct source_reader *reader,
                       const struct source_tensor *tensor, size_t first_row, size_t rows,
                       struct span *span)
{
    enum dtype dtype = tensor->entry.dtype;
    assert(dtype != DTYPE_COUNT && !is_packed(dtype));
    *span = (struct span){dtype, NULL, first_row * tensor_columns(tensor),
                          rows * tensor_columns(tensor)};
    span->data = source->read(source, reader, tensor, dtype_bytes(dtype, span->first),
                              dtype_bytes(dtype, span->count));
    return span->data;
}

bool source_fetch_floats(const struct source *source, struct source_reader *reader,
                         const struct kernels *kernels, const struct source_tensor *tensor,
                         size_t first_row, size_t rows, float *out)
{
    struct span span;
    if (!source_fetch_rows(source, reader, tensor, first_row, rows, &span))
        return false;
    kernels->widen[span.dtype](span.data, out, span.count);
    return true;
}
