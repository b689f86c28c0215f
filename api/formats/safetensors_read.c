#include "api/formats/safetensors_read.h"

#include "api/formats/safetensors_header.h"

struct reader {
    struct decoding decoding;
    enum { IN_HEADER, BETWEEN_TENSORS, IN_TENSOR } place;
    struct buffer head; /* the length and the header, as they arrive */
    struct safetensors_header header;
    size_t offset, entry; /* within the data, and within the index */
};

static bool gather(struct reader *reader, struct bytes *bytes, size_t in_all)
{
    return reader->head.size >= in_all ||
           buffer_append(reader->decoding.account, &reader->head,
                         bytes_take(bytes, in_all - reader->head.size));
}

static bool end_header(struct reader *reader, struct bytes json)
{
    struct account *account = reader->decoding.account;
    struct sink *sink = reader->decoding.sink;
    if (!safetensors_read_header(account, json, &reader->header) ||
        !sink->index(sink, reader->header.index))
        return false;
    /* The text can take many times the header's size, and an upload may be slow. */
    buffer_free(account, &reader->header.tree);
    buffer_free(account, &reader->header.metadata);
    buffer_free(account, &reader->head);
    struct index *index = &reader->header.index;
    *index = (struct index){index->entries, index->count, NULL, 0};
    for (struct entry *entry = index->entries; entry < index->entries + index->count; entry++)
        entry->name = entry->type_name = NULL;
    reader->place = BETWEEN_TENSORS;
    return true;
}

static bool feed_header(struct reader *reader, struct bytes *bytes)
{
    struct error *error = reader->decoding.account->error;
    size_t length;
    if (!gather(reader, bytes, LENGTH_BYTES))
        return false;
    if (reader->head.size < LENGTH_BYTES)
        return true;
    memcpy(&length, reader->head.data, LENGTH_BYTES);
    return safetensors_check_length(length, error) &&
           gather(reader, bytes, LENGTH_BYTES + length) &&
           (reader->head.size < LENGTH_BYTES + length ||
            end_header(reader, (struct bytes){reader->head.data + LENGTH_BYTES, length}));
}

static bool begin_tensor(const struct reader *reader, const struct entry *entry)
{
    assert(entry->dims);
    struct shape shape = shape_of(entry->dims, entry->rank);
    struct source source = {TYPED_BY_CLIENT, entry->dtype, .shape = &shape, .entry = reader->entry};
    return reader->decoding.sink->begin(reader->decoding.sink, &source);
}

static bool feed_data(struct reader *reader, struct bytes bytes)
{
    struct sink *sink = reader->decoding.sink;
    for (; reader->entry < reader->header.index.count; reader->entry++) {
        const struct entry *entry = &reader->header.index.entries[reader->entry];
        struct bytes part = bytes_take(&bytes, entry->end - reader->offset);
        reader->offset += part.size;
        if (entry->is_wanted && ((reader->place != IN_TENSOR && !begin_tensor(reader, entry)) ||
                                 !sink->write(sink, part)))
            return false;
        reader->place = reader->offset < entry->end ? IN_TENSOR : BETWEEN_TENSORS;
        if (reader->place == IN_TENSOR)
            return true;
        if (entry->is_wanted && !sink->end(sink, NULL))
            return false;
    }
    return !bytes.size ||
           fail(reader->decoding.account->error, MALFORMED_BODY,
                "the safetensors file goes on after the %zu bytes of data that its header lists",
                reader->header.data_bytes);
}

static bool decode_feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    return (reader->place != IN_HEADER || feed_header(reader, &bytes)) &&
           (reader->place == IN_HEADER || feed_data(reader, bytes));
}

static bool decode_end(struct decoding *decoding)
{
    const struct reader *reader = (const struct reader *)decoding;
    if (reader->place == IN_HEADER)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the safetensors file is cut off in its header; with curl, use --data-binary, "
                    "not -d");
    return reader->offset == reader->header.data_bytes ||
           fail(decoding->account->error, MALFORMED_BODY,
                "the safetensors file is cut off: it has %zu of the %zu bytes of data that its "
                "header lists",
                reader->offset, reader->header.data_bytes);
}

const struct decoder safetensors_decoder = {sizeof(struct reader), decode_feed, decode_end};
