#include "api/formats/safetensors_read.h"

#include "api/formats/entry_feed.h"
#include "api/formats/safetensors_header.h"

struct reader {
    struct decoding decoding;
    struct safetensors_header header;
    struct entry_feed feed;
};

static bool feed_data(struct reader *reader, struct bytes bytes)
{
    if (!feed_entries(&reader->feed, reader->header.index, reader->decoding.sink, &bytes))
        return false;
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
    if (reader->feed.offset != reader->header.data_bytes && !decoding->sink->needs_only_index)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the safetensors file is cut off: it has %zu of the %zu bytes of data that its "
                    "header lists",
                    reader->feed.offset, reader->header.data_bytes);
    return true;
}

const struct decoder safetensors_decoder = {sizeof(struct reader), decode_feed, decode_end};
