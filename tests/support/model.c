#include "tests/support/model.h"

#include <math.h>
#include <stdlib.h>

#include "tests/support/random.h"

static void add_values(struct blob *data, struct bytes name, struct bytes type, size_t count)
{
    uint64_t seed = 0;
    for (size_t i = 0; i < name.size; i++)
        seed = 31 * seed + (uint64_t)name.data[i];
    bool is_half = bytes_is(type, "F16");
    size_t width = is_half || bytes_is(type, "BF16") ? 2 : bytes_is(type, "F32") ? 4 : 1;
    char *values = calloc(count + 1, width);
    for (size_t i = 0; width > 1 && i < count; i++) {
        float sum = 0;
        for (int term = 0; term < 12; term++)
            sum += random_between(&seed, -0.01f, 0.01f);
        uint32_t bits;
        memcpy(&bits, &sum, sizeof bits);
        if (is_half) /* cut to 10 bits of mantissa, with 0 for what would be subnormal */
            bits = fabsf(sum) < 0x1p-14f
                       ? 0
                       : (bits & 0x80000000) | ((bits & 0x7fffffff) - ((127 - 15) << 23)) << 3;
        memcpy(values + i * width, (char *)&bits + sizeof bits - width, width);
    }
    blob_add(data, values, count * width);
    free(values);
}

struct blob shard_file(const char *tensors)
{
    SCOPED_BLOB header = {0};
    SCOPED_BLOB data = {0};
    blob_printf(&header, "{\"__metadata__\":{\"format\":\"pt\"}");
    for (struct bytes rest = bytes_of(tensors); rest.size;) {
        struct bytes dims = bytes_split(&rest, ' '), name = bytes_split(&dims, ':'),
                     type = bytes_split(&dims, ':');
        size_t count = 1, begin = data.size;
        blob_printf(&header, ",\"%.*s\":{\"dtype\":\"%.*s\",\"shape\":[", (int)name.size, name.data,
                    (int)type.size, type.data);
        while (dims.size) {
            size_t dim = strtoul(bytes_split(&dims, 'x').data, NULL, 10);
            blob_printf(&header, "%zu%s", dim, dims.size ? "," : "");
            count *= dim;
        }
        add_values(&data, name, type, count);
        blob_printf(&header, "],\"data_offsets\":[%zu,%zu]}", begin, data.size);
    }
    blob_printf(&header, "}");
    return safetensors_file(header.data, blob_bytes(data));
}

struct blob shard_of_many(size_t count, const char *module)
{
    SCOPED_BLOB tensors = {0};
    for (size_t i = 0; i < count; i++)
        blob_printf(&tensors, "model.layers.%zu.%s.weight:BF16:1x128 ", i, module);
    return shard_file(tensors.data);
}

void shard_open(struct opened_shard *shard, struct blob file)
{
    *shard = (struct opened_shard){.account = {&shard->budget, .error = &shard->error},
                                   .data = safetensors_data(file)};
    budget_init(&shard->budget, 1 << 30);
    struct bytes bytes = blob_bytes(file);
    if (!safetensors_read_header(&shard->account, &shard->header, &bytes) ||
        shard->header.data_bytes != shard->data.size)
        abort();
}

void shard_close(struct opened_shard *shard)
{
    account_close(&shard->account);
    budget_trim(&shard->budget, INT64_MAX);
}

const struct entry *shard_entry(const struct opened_shard *shard, const char *name)
{
    for (size_t i = 0; i < shard->header.index.count; i++)
        if (!strcmp(shard->header.index.entries[i].name, name))
            return &shard->header.index.entries[i];
    return NULL;
}

struct bytes shard_tensor(const struct opened_shard *shard, const char *name)
{
    const struct entry *entry = shard_entry(shard, name);
    return entry ? (struct bytes){shard->data.data + entry->begin, entry->end - entry->begin}
                 : bytes_of("");
}

const char *shard_metadata(const struct opened_shard *shard, const char *key)
{
    for (size_t i = 0; i < shard->header.index.metadata_count; i++)
        if (!strcmp(shard->header.index.metadata[i].key, key))
            return shard->header.index.metadata[i].value;
    return NULL;
}
