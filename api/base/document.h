/* Text that may be too long to hold, such as a line for each tensor of a model. */
#pragma once

#include "api/base/buffer.h"

/* A writer appends to `text`, and calls document_pause() now and then. Without `flush`, the whole
 * document stays in `text`. A failure stays in the account's error, so a writer checks once, at the
 * end. */
struct document {
    struct account *account;
    bool (*flush)(void *context, struct bytes);
    void *context;
    struct buffer text;
};

#define document_printf(document, ...) \
    buffer_printf((document)->account, &(document)->text, __VA_ARGS__)

static inline void document_add_string(struct document *document, struct bytes string)
{
    buffer_append_json(document->account, &document->text, string);
}

/* One string of two parts, of which the second needs no escapes. */
static inline void document_add_joined(struct document *document, const char *front,
                                       const char *plain_end)
{
    document_add_string(document, bytes_of(front));
    if (document->account->error->code)
        return;
    document->text.size -= strlen("\"");
    document_printf(document, "%s\"", plain_end);
}

/* Hands the text so far to `flush`, and returns whether all has gone well. */
static inline bool document_flush(struct document *document)
{
    if (document->flush) {
        if (!document->account->error->code)
            document->flush(document->context, buffer_bytes(&document->text));
        document->text.size = 0;
    }
    return !document->account->error->code;
}

static inline void document_pause(struct document *document)
{
    if (document->text.size >= 128 << 10)
        document_flush(document);
}
