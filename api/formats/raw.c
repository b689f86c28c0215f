/* Little-endian values in row-major order, and nothing else. */
#include "api/formats/format.h"

struct reader {
    struct decoding decoding;
    bool has_begun, has_bytes;
};

static bool decode_feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    struct sink *sink = decoding->sink;
    if (!reader->has_begun && !sink->begin(sink, &(struct beginning){.typing = UNTYPED}))
        return false;
    reader->has_begun = true;
    reader->has_bytes |= bytes.size > 0;
    return sink->write(sink, bytes);
}

static bool decode_end(struct decoding *decoding)
{
    struct shape shape;
    if (!decode_feed(decoding, bytes_of("")))
        return false;
    bool may_be_empty = param_get(decoding->params, P_SHAPE) &&
                        param_shape(decoding->params, &shape) && !shape_count(&shape, 0);
    if (!((struct reader *)decoding)->has_bytes && !may_be_empty)
        return fail(
            decoding->account->error, MALFORMED_BODY,
            "the body is empty; send the values (with curl, --data-binary @FILE), or a shape "
            "with a 0 for an empty tensor");
    return decoding->sink->end(decoding->sink, NULL);
}

const struct format raw_format = {
    .name = format_names[FORMAT_RAW],
    .media_type = "application/octet-stream",
    .is_bare = true,
    .decoder = &(const struct decoder){sizeof(struct reader), decode_feed, decode_end},
    .encoder = &(const struct encoder){.open = reply_add_bare_output},
};
