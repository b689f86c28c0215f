#include "api/formats/safetensors_read.h"

#include "api/formats/safetensors_header.h"

struct reader {
    struct decoding decoding;
    struct safetensors_header header;
    size_t offset, entry; /* within the data, and within the index */
    bool is_in_tensor;
};

static bool begin_tensor(const struct reader *reader, const struct entry *entry)
{
    assert(entry->dims);
    struct shape shape = shape_of(entry->dims, entry->rank);
    struct beginning beginning = {TYPED_BY_CLIENT, entry->dtype, .shape = &shape,
                                  .entry = reader->entry};
    return reader->decoding.sink->begin(reader->decoding.sink, &beginning);
}

static bool feed_data(struct reader *reader, struct bytes bytes)
{
    struct sink *sink = reader->decoding.sink;
    for (; reader->entry < reader->header.index.count; reader->entry++) {
        const struct entry *entry = &reader->header.index.entries[reader->entry];
        struct bytes part = bytes_take(&bytes, entry->end - reader->offset);
        reader->offset += part.size;
        if (entry->is_wanted && !reader->is_in_tensor && !begin_tensor(reader, entry))
            return false;
        if (entry->is_wanted && !sink->write(sink, part))
            return false;
        reader->is_in_tensor = reader->offset < entry->end;
        if (reader->is_in_tensor)
            return true;
        if (entry->is_wanted && !sink->end(sink, NULL))
            return false;
    }
    if (bytes.size)
        return fail(
            reader->decoding.account->error, MALFORMED_BODY,
            "the safetensors file goes on after the %zu bytes of data that its header lists",
            reader->header.data_bytes);
    return true;
}

static bool decode_feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    struct safetensors_header *header = &reader->header;
    if (header->is_whole)
        return feed_data(reader, bytes);
    if (!safetensors_read_header(decoding->account, header, &bytes))
        return false;
    if (!header->is_whole)
        return true;
    if (!decoding->sink->index(decoding->sink, header->index))
        return false;
    safetensors_drop_text(decoding->account, header); /* the rest of the upload may be slow */
    return feed_data(reader, bytes);
}

static bool decode_end(struct decoding *decoding)
{
    const struct reader *reader = (const struct reader *)decoding;
    if (!reader->header.is_whole)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the safetensors file is cut off in its header; with curl, use --data-binary, "
                    "not -d");
    if (reader->offset != reader->header.data_bytes)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the safetensors file is cut off: it has %zu of the %zu bytes of data that its "
                    "header lists",
                    reader->offset, reader->header.data_bytes);
    return true;
}

const struct decoder safetensors_decoder = {sizeof(struct reader), decode_feed, decode_end};
