#include "server/head.h"

#include <stdlib.h>

static const char *const names[HEADERS] = {
    [CONTENT_TYPE] = "Content-Type",
    [CONTENT_LENGTH] = "Content-Length",
    [CONTENT_ENCODING] = "Content-Encoding",
    [TRANSFER_ENCODING] = "Transfer-Encoding",
    [ACCEPT] = "Accept",
    [EXPECT] = "Expect",
    [AUTHORIZATION] = "Authorization",
    [REQUEST_ID] = "X-Request-Id",
};

static enum MHD_Result note_header(void *context, enum MHD_ValueKind kind, const char *key,
                                   size_t key_size, const char *value, size_t value_size)
{
    (void)kind;
    struct head *head = context;
    head->has_spaced_name |= strpbrk(key, " \t") != NULL;
    for (enum header header = 0; header < HEADERS; header++)
        if (bytes_is((struct bytes){key, key_size}, names[header]) && !head->counts[header]++ &&
            value)
            head->values[header] = bytes_trim((struct bytes){value, value_size});
    return MHD_YES;
}

bool head_read(struct head *head, struct MHD_Connection *http, struct error *error)
{
    *head = (struct head){0};
    for (enum header header = 0; header < HEADERS; header++)
        head->values[header] = bytes_of("");
    MHD_get_connection_values_n(http, MHD_HEADER_KIND, note_header, head);
    head->length = strtoull(head->values[CONTENT_LENGTH].data, NULL, 10);

    if (head->counts[CONTENT_LENGTH] + head->counts[TRANSFER_ENCODING] > 1)
        return fail(error, MALFORMED_BODY,
                    "the body's length is given twice; send one Content-Length, "
                    "or Transfer-Encoding: chunked");
    if (head->has_spaced_name)
        return fail(error, MALFORMED_BODY, "a header's name holds a space; write NAME: VALUE");
    /* Untrimmed, as the library compares it. */
    struct bytes coding =
        bytes_of(head->counts[TRANSFER_ENCODING]
                     ? MHD_lookup_connection_value(http, MHD_HEADER_KIND, names[TRANSFER_ENCODING])
                     : "chunked");
    if (!bytes_is(coding, "chunked"))
        return fail(error, MALFORMED_BODY, "Transfer-Encoding is %s; it must be chunked",
                    quoted(coding).text);
    return head->counts[CONTENT_ENCODING] <= 1 ||
           fail(error, UNSUPPORTED_MEDIA_TYPE,
                "Content-Encoding is given twice; compress the body once");
}
