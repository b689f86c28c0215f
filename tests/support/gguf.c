#include "tests/support/gguf.h"

#include <stdlib.h>

#include "tests/support/model.h"

static void add_number(struct blob *file, uint64_t number, size_t size)
{
    blob_add(file, &number, size);
}

static void add_string(struct blob *file, struct bytes text)
{
    add_number(file, text.size, 8);
    blob_add(file, text.data, text.size);
}

static void pad(struct blob *file, size_t alignment)
{
    while (file->size % alignment)
        add_number(file, 0, 1);
}

struct blob gguf_file(const char *keys, const char *tensors)
{
    SCOPED_BLOB values = shard_file(tensors);
    SCOPED_SHARD shard;
    shard_open(&shard, values);
    SCOPED_BLOB list = {0};
    SCOPED_BLOB data = {0};
    size_t key_count = 0, alignment = 32;
    for (struct bytes rest = bytes_of(keys); rest.size; key_count++) {
        struct bytes value = bytes_split(&rest, ' '), name = bytes_split(&value, '=');
        add_string(&list, name);
        add_number(&list, is_digit(*value.data) ? 4 : 8, 4);
        if (is_digit(*value.data))
            add_number(&list, strtoul(value.data, NULL, 10), 4);
        else
            add_string(&list, value);
        if (bytes_is(name, "general.alignment"))
            alignment = strtoul(value.data, NULL, 10);
    }
    struct index index = shard.header.index;
    for (const struct entry *entry = index.entries; entry < index.entries + index.count; entry++) {
        static const uint8_t ids[DTYPE_COUNT] = {[DTYPE_FLOAT16] = 1, [DTYPE_BFLOAT16] = 30};
        add_string(&list, bytes_of(entry->name));
        add_number(&list, entry->rank, 4);
        for (size_t d = entry->rank; d--;)
            add_number(&list, entry->dims[d], 8);
        add_number(&list, ids[entry->dtype], 4);
        add_number(&list, data.size, 8);
        blob_add(&data, shard.data.data + entry->begin, entry->end - entry->begin);
        pad(&data, alignment);
    }
    struct blob file = {0};
    blob_add(&file, "GGUF\3\0\0", 8);
    add_number(&file, index.count, 8);
    add_number(&file, key_count, 8);
    blob_add(&file, blob_bytes(list).data, list.size);
    pad(&file, alignment);
    blob_add(&file, blob_bytes(data).data, data.size);
    return file;
}

void gguf_open(struct opened_gguf *gguf, struct blob file)
{
    *gguf = (struct opened_gguf){.account = {&gguf->budget, .error = &gguf->error},
                                 .data = blob_bytes(file)};
    budget_init(&gguf->budget, 1 << 30);
    if (!gguf_read_header(&gguf->account, &gguf->header, &gguf->data) || !gguf->header.is_whole ||
        gguf->data.size !=
            divide_up(gguf->header.data_bytes, gguf->header.alignment) * gguf->header.alignment)
        abort();
}

void gguf_close(struct opened_gguf *gguf)
{
    account_close(&gguf->account);
    budget_trim(&gguf->budget, INT64_MAX);
}

const struct entry *gguf_entry(const struct opened_gguf *gguf, const char *name)
{
    for (size_t i = 0; i < gguf->header.index.count; i++)
        if (!strcmp(gguf->header.index.entries[i].name, name))
            return &gguf->header.index.entries[i];
    abort();
}

struct bytes gguf_tensor(const struct opened_gguf *gguf, const char *name)
{
    const struct entry *entry = gguf_entry(gguf, name);
    return (struct bytes){gguf->data.data + entry->begin, entry->end - entry->begin};
}

struct gguf_key gguf_key(const struct opened_gguf *gguf, const char *name)
{
    return gguf_find(gguf->header.index.gguf_keys, bytes_of(""), name);
}
