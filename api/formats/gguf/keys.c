#include "api/formats/gguf/keys.h"

#include "engine/kernels/grid.h"

const uint8_t gguf_value_bytes[GGUF_VALUE_TYPES] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

static struct bytes take_string(struct bytes *bytes)
{
    size_t length = take_number(bytes, sizeof(uint64_t));
    return bytes_take(bytes, length);
}

struct gguf_key gguf_take_key(struct bytes *keys)
{
    struct gguf_key key = {*keys, .count = 1};
    key.name = take_string(keys);
    key.type = (enum gguf_value_type)take_number(keys, sizeof(uint32_t));
    if (key.type == GGUF_ARRAY) {
        key.type = (enum gguf_value_type)take_number(keys, sizeof(uint32_t));
        key.count = take_number(keys, sizeof(uint64_t));
    }
    key.values = *keys;
    bytes_take(keys, key.count * gguf_value_bytes[key.type]);
    for (size_t i = 0; key.type == GGUF_STRING && i < key.count; i++)
        take_string(keys);
    key.values.size -= keys->size;
    key.whole.size -= keys->size;
    return key;
}

struct gguf_key gguf_find(struct bytes keys, struct bytes prefix, const char *name)
{
    while (keys.size) {
        struct gguf_key key = gguf_take_key(&keys);
        struct bytes rest = key.name;
        if (same_bytes(bytes_take(&rest, prefix.size), prefix) && same_bytes(rest, bytes_of(name)))
            return key;
    }
    return (struct gguf_key){0};
}

uint64_t gguf_integer(struct gguf_key key, uint64_t absent)
{
    if (!key.count || key.type == GGUF_STRING || key.type == GGUF_FLOAT32 ||
        key.type == GGUF_FLOAT64)
        return absent;
    return take_number(&key.values, gguf_value_bytes[key.type]);
}

struct bytes gguf_text(struct gguf_key key)
{
    return key.count && key.type == GGUF_STRING ? take_string(&key.values) : bytes_of("");
}

void gguf_put_bytes(struct gguf_writer *writer, struct bytes bytes)
{
    if (!writer->account->error->code)
        buffer_append(writer->account, writer->out, bytes);
}

void gguf_put_number(struct gguf_writer *writer, uint64_t number, size_t size)
{
    gguf_put_bytes(writer, (struct bytes){(const char *)&number, size});
}

void gguf_put_string(struct gguf_writer *writer, struct bytes text)
{
    gguf_put_number(writer, text.size, sizeof(uint64_t));
    gguf_put_bytes(writer, text);
}

static void begin_key(struct gguf_writer *writer, const char *name, enum gguf_value_type type)
{
    gguf_put_number(writer, bytes_of(writer->prefix).size + strlen(name), sizeof(uint64_t));
    gguf_put_bytes(writer, bytes_of(writer->prefix));
    gguf_put_bytes(writer, bytes_of(name));
    gguf_put_number(writer, type, sizeof(uint32_t));
}

void gguf_add_number(struct gguf_writer *writer, const char *name, enum gguf_value_type type,
                     double value)
{
    assert(gguf_value_bytes[type] && type != GGUF_FLOAT64);
    begin_key(writer, name, type);
    double bounded = fmax(fmin(value, FLT_MAX), -FLT_MAX),
           whole = fmax(fmin(value, UINT32_MAX), INT32_MIN);
    gguf_put_number(writer,
                    type == GGUF_FLOAT32 ? bits_of((float)bounded) : (uint64_t)(int64_t)whole,
                    gguf_value_bytes[type]);
}

void gguf_add_text(struct gguf_writer *writer, const char *name, struct bytes text)
{
    begin_key(writer, name, GGUF_STRING);
    gguf_put_string(writer, text);
}

void gguf_add_array(struct gguf_writer *writer, const char *name, enum gguf_value_type type,
                    size_t count)
{
    begin_key(writer, name, GGUF_ARRAY);
    gguf_put_number(writer, type, sizeof(uint32_t));
    gguf_put_number(writer, count, sizeof(uint64_t));
}

void gguf_put_start(struct gguf_writer *writer, size_t tensors, size_t keys)
{
    enum { FORMAT_VERSION = 3 };
    gguf_put_bytes(writer, bytes_of(GGUF_MAGIC));
    gguf_put_number(writer, FORMAT_VERSION, sizeof(uint32_t));
    gguf_put_number(writer, tensors, sizeof(uint64_t));
    gguf_put_number(writer, keys, sizeof(uint64_t));
}

void gguf_put_tensor(struct gguf_writer *writer, const char *name, const size_t *dims, size_t rank,
                     uint32_t type_id, size_t offset)
{
    gguf_put_string(writer, bytes_of(name));
    gguf_put_number(writer, rank, sizeof(uint32_t));
    for (size_t d = rank; d--;)
        gguf_put_number(writer, dims[d], sizeof(uint64_t));
    gguf_put_number(writer, type_id, sizeof(uint32_t));
    gguf_put_number(writer, offset, sizeof(uint64_t));
}
