#include "api/inflate.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_OR_ZLIB = MAX_WBITS + 32 };

/* zlib allocates from the account too, so closing that replaces inflateEnd(). */
struct stream {
    z_stream zlib;
    struct account *account;
    struct buffer allocations[4];
    size_t allocation_count;
    bool complete;
    char window[48 << 10];
};

static void *allocate(void *opaque, unsigned items, unsigned size)
{
    struct stream *stream = opaque;
    if (stream->allocation_count == COUNT_OF(stream->allocations))
        return NULL;
    return buffer_extend(stream->account, &stream->allocations[stream->allocation_count++],
                         (size_t)items * size);
}

static void release(void *opaque, void *memory)
{
    (void)opaque, (void)memory;
}

bool inflater_open(struct inflater *inflater, struct account *account, struct bytes coding)
{
    inflater->account = account;
    coding = bytes_trim(coding);
    if (!coding.size || bytes_is(coding, "identity"))
        return true;
    if (!bytes_is(coding, "gzip") && !bytes_is(coding, "x-gzip") && !bytes_is(coding, "deflate")) {
        account->error->accept_encoding = ACCEPTED_CODINGS;
        return fail(account->error, UNSUPPORTED_MEDIA_TYPE,
                    "Content-Encoding %s is not supported; use gzip, deflate or none",
                    quoted(coding).text);
    }
    struct stream *stream = buffer_extend(account, &inflater->state, sizeof *stream);
    if (!stream)
        return false;
    memset(stream, 0, offsetof(struct stream, window));
    stream->account = account;
    stream->zlib = (z_stream){.zalloc = allocate, .zfree = release, .opaque = stream};
    if (inflateInit2(&stream->zlib, GZIP_OR_ZLIB) != Z_OK)
        return fail(account->error, INTERNAL_ERROR, "zlib could not start");
    return true;
}

bool inflater_feed(struct inflater *inflater, struct bytes bytes,
                   bool (*next)(void *, struct bytes), void *context)
{
    struct stream *stream = (struct stream *)inflater->state.data;
    if (!stream)
        return next(context, bytes);
    z_stream *zlib = &stream->zlib;
    do {
        if (stream->complete && bytes.size) /* gzip files may be joined end to end */
            inflateReset(zlib);
        zlib->next_in = (const Bytef *)bytes.data;
        zlib->avail_in = bytes.size < UINT_MAX ? (uInt)bytes.size : UINT_MAX;
        zlib->next_out = (Bytef *)stream->window;
        zlib->avail_out = sizeof stream->window;
        int status = inflate(zlib, Z_NO_FLUSH);
        stream->complete = status == Z_STREAM_END;
        bytes_take(&bytes, (size_t)((const char *)zlib->next_in - bytes.data));
        if (!next(context, (struct bytes){stream->window, sizeof stream->window - zlib->avail_out}))
            return false;
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return fail(inflater->account->error, MALFORMED_BODY,
                        "the body is not the gzip or zlib data that Content-Encoding declares: %s",
                        zlib->msg ? zlib->msg : zError(status));
    } while (bytes.size || !zlib->avail_out);
    return true;
}

bool inflater_end(struct inflater *inflater)
{
    const struct stream *stream = (const struct stream *)inflater->state.data;
    if (stream && !stream->complete)
        return fail(inflater->account->error, MALFORMED_BODY,
                    "the compressed body is cut off; send all of it");
    return true;
}
