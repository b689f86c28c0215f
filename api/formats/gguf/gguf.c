/* GGUF, which only quantize_checkpoint reads and writes. So it is not in the table of formats. */
#include "api/formats/entry_feed.h"
#include "api/formats/format.h"
#include "api/formats/gguf/header.h"

struct reader {
    struct decoding decoding;
    struct gguf_header header;
    struct entry_feed feed;
    size_t padding; /* bytes after the last tensor */
};

static bool decode_feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    struct gguf_header *header = &reader->header;
    if (!header->is_whole) {
        if (!gguf_read_header(decoding->account, header, &bytes))
            return false;
        if (!header->is_whole)
            return true;
        if (!decoding->sink->index(decoding->sink, header->index))
            return false;
    }
    if (!feed_entries(&reader->feed, header->index, decoding->sink, &bytes))
        return false;
    reader->padding += bytes.size;
    if (reader->padding >= header->alignment)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the GGUF file goes on after the %zu bytes of data that its header lists",
                    header->data_bytes);
    return true;
}

static bool decode_end(struct decoding *decoding)
{
    const struct reader *reader = (const struct reader *)decoding;
    if (!reader->header.is_whole)
        return fail(decoding->account->error, MALFORMED_BODY,
                    "the GGUF file is cut off in its header; with curl, use -T FILE -X POST");
    if (reader->feed.offset != reader->header.data_bytes && !decoding->sink->needs_only_index)
        return fail(
            decoding->account->error, MALFORMED_BODY,
            "the GGUF file is cut off: it has %zu of the %zu bytes of data that its header lists",
            reader->feed.offset, reader->header.data_bytes);
    return true;
}

const struct format gguf_format = {
    .name = "gguf",
    .media_type = "application/octet-stream",
    .replies_in_kind = true,
    .decoder = &(const struct decoder){sizeof(struct reader), decode_feed, decode_end},
    .encoder = &(const struct encoder){.open = reply_add_file},
};
