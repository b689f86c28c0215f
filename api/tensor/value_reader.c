#include "api/tensor/value_reader.h"

static bool deliver(struct value_reader *reader, const void *values, size_t count)
{
    reader->count += count;
    return reader->take(reader->context, values, count);
}

static bool unpack(struct value_reader *reader, struct bytes bytes)
{
    uint8_t codes[CHUNK * DTYPE_MAX_BYTES];
    while (bytes.size) {
        struct bytes pairs = bytes_take(&bytes, sizeof codes / 2);
        reader->kernels->unpack((const uint8_t *)pairs.data, codes, 2 * pairs.size,
                                reader->dtype == DTYPE_INT4);
        if (!deliver(reader, codes, 2 * pairs.size))
            return false;
    }
    return true;
}

static bool swap_bytes(struct value_reader *reader, struct bytes bytes)
{
    size_t width = dtype_bytes(reader->dtype, 1);
    char swapped[CHUNK * DTYPE_MAX_BYTES];
    while (bytes.size) {
        struct bytes chunk = bytes_take(&bytes, sizeof swapped);
        reader->kernels->swap_bytes(chunk.data, swapped, chunk.size / width, width);
        if (!deliver(reader, swapped, chunk.size / width))
            return false;
    }
    return true;
}

static bool read_whole_values(struct value_reader *reader, struct bytes bytes)
{
    if (!bytes.size)
        return true;
    if (is_packed(reader->dtype))
        return unpack(reader, bytes);
    if (reader->big_endian)
        return swap_bytes(reader, bytes);
    return deliver(reader, bytes.data, dtype_count(reader->dtype, bytes.size));
}

static void carry(struct value_reader *reader, struct bytes bytes)
{
    assert(reader->carried + bytes.size <= sizeof reader->carry);
    memcpy(reader->carry + reader->carried, bytes.data, bytes.size);
    reader->carried += bytes.size;
}

static bool read_carried(struct value_reader *reader)
{
    struct bytes carried = {reader->carry, reader->carried};
    reader->carried = 0;
    return read_whole_values(reader, carried);
}

bool value_reader_feed(struct value_reader *reader, struct bytes bytes)
{
    size_t multiple = dtype_bytes(reader->dtype, SPAN_MULTIPLE);
    assert(multiple);
    if (reader->carried) {
        carry(reader, bytes_take(&bytes, multiple - reader->carried));
        if (reader->carried < multiple)
            return true;
        if (!read_carried(reader))
            return false;
    }
    struct bytes whole = bytes_take(&bytes, bytes.size - bytes.size % multiple);
    carry(reader, bytes);
    return read_whole_values(reader, whole);
}

bool value_reader_end(struct value_reader *reader, struct error *error)
{
    size_t width = dtype_bytes(reader->dtype, 1);
    if (reader->carried % width)
        return fail(error, MALFORMED_BODY,
                    "the body ends within the value at position %zu; a %s takes %zu bytes",
                    reader->count + reader->carried / width, dtypes[reader->dtype].name, width);
    return read_carried(reader);
}
