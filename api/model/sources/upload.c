#include "api/model/sources/upload.h"

#include "api/base/json_tree.h"
#include "api/params/table.h"

/* Enough for the pool to pay, where a held matrix is converted. */
enum { BYTES_AT_ONCE = 1 << 20 };

struct arrival {
    size_t received;
    size_t held_at; /* in the upload's `held` */
    bool is_held;
};

static struct arrival *arrival_of(const struct upload *upload, const struct source_tensor *tensor)
{
    return &BUFFER_ITEMS(&upload->arrivals, struct arrival)[tensor->number];
}

static size_t available(const struct source *source, const struct source_tensor *tensor)
{
    return arrival_of((const struct upload *)source, tensor)->received;
}

static const char *read_bytes(const struct source *source, struct source_reader *reader,
                              const struct source_tensor *tensor, size_t offset, size_t size)
{
    (void)reader;
    const struct upload *upload = (const struct upload *)source;
    const struct arrival *arrival = arrival_of(upload, tensor);
    assert(offset + size <= arrival->received);
    if (arrival->is_held)
        return buffer_bytes(&upload->held).data + arrival->held_at + offset;
    size_t passed = arrival->received - upload->passing.size;
    assert(offset >= passed);
    return upload->passing.data + (offset - passed);
}

/* A shard that quantd wrote says how it is quantized. */
static bool read_own_config(struct upload *upload, struct index index)
{
    for (size_t i = 0; i < index.metadata_count; i++) {
        const struct metadata *item = &index.metadata[i];
        if (strcmp(item->key, CONFIG_METADATA) != 0)
            continue;
        upload->source.facts.quantization_config =
            json_parse(upload->source.account, &upload->config_tree, bytes_of(item->value),
                       "the metadata's " CONFIG_METADATA);
        return upload->source.facts.quantization_config;
    }
    return true;
}

bool upload_open(struct upload *upload, struct account *account, struct index index)
{
    struct source *source = &upload->source;
    *source = (struct source){account, .bytes_at_once = BYTES_AT_ONCE, .available = available,
                              .read = read_bytes, .facts.gguf_keys = index.gguf_keys};
    if (!source_make_room(source, 1) || !source_add_shard(source, index) || !source_sort(source))
        return false;
    if (!read_own_config(upload, index))
        return false;
    return buffer_extend_zeroed(account, &upload->arrivals, index.count * sizeof(struct arrival));
}

void upload_pass(struct upload *upload, const struct source_tensor *tensor, struct bytes bytes)
{
    upload->passing = bytes;
    arrival_of(upload, tensor)->received += bytes.size;
}

bool upload_hold(struct upload *upload, const struct source_tensor *tensor, struct bytes bytes)
{
    struct arrival *arrival = arrival_of(upload, tensor);
    if (!arrival->is_held) {
        *arrival = (struct arrival){.held_at = upload->held.size, .is_held = true};
        upload->held_tensors++;
    }
    arrival->received += bytes.size;
    return buffer_append(upload->source.account, &upload->held, bytes);
}

void upload_release(struct upload *upload, const struct source_tensor *tensor)
{
    struct arrival *arrival = arrival_of(upload, tensor);
    if (!arrival->is_held)
        return;
    arrival->is_held = false;
    upload->held_tensors--;
    /* The last tensor's room is free at once. Other room is free when no tensor is held. */
    if (!upload->held_tensors)
        upload->held.size = 0;
    else if (arrival->held_at + arrival->received == upload->held.size)
        upload->held.size = arrival->held_at;
}
