#include "server/head.h"

#include <stdlib.h>
#include <strings.h>

#include "api/inflate.h"

static const char *const names[HEADERS] = {
    [CONTENT_TYPE] = "Content-Type",
    [CONTENT_LENGTH] = "Content-Length",
    [CONTENT_ENCODING] = "Content-Encoding",
    [TRANSFER_ENCODING] = "Transfer-Encoding",
    [ACCEPT] = "Accept",
    [EXPECT] = "Expect",
    [AUTHORIZATION] = "Authorization",
    [REQUEST_ID] = "X-Request-Id",
    [TRACEPARENT] = "traceparent",
    [FORWARDED_FOR] = "X-Forwarded-For",
};

static void note_forwarding(struct origin *origin, struct bytes addresses)
{
    struct writer list = {origin->forwarded_for, strlen(origin->forwarded_for),
                          sizeof origin->forwarded_for};
    write_text(&list, list.size ? ", " : "");
    write_bytes(&list, addresses);
    for (char *c = list.data; c < list.data + list.size; c++)
        if (*c < ' ' || *c > '~' || is_one_of(*c, "\"\\"))
            *c = '?';
}

static bool is_lower_hex(struct bytes text, size_t digits)
{
    return text.size == digits && strspn(text.data, "0123456789abcdef") == digits;
}

static bool is_id(struct bytes text, size_t digits)
{
    return is_lower_hex(text, digits) && strspn(text.data, "0") < digits;
}

/* W3C Trace Context: VERSION-TRACE-SPAN-FLAGS. Later versions may add fields; ff is invalid. */
static void read_traceparent(struct origin *origin, struct bytes header)
{
    enum { LENGTH_OF_VERSION_0 = 55 };
    struct bytes rest = header, version = bytes_split(&rest, '-'), trace = bytes_split(&rest, '-'),
                 span = bytes_split(&rest, '-'), flags = bytes_split(&rest, '-');
    if (!is_lower_hex(version, 2) || bytes_is(version, "ff") || !is_id(trace, 32) ||
        !is_id(span, 16) || !is_lower_hex(flags, 2) ||
        (bytes_is(version, "00") && header.size != LENGTH_OF_VERSION_0))
        return;
    memcpy(origin->trace_id, trace.data, trace.size);
    memcpy(origin->span_id, span.data, span.size);
}

static enum MHD_Result note_header(void *context, enum MHD_ValueKind kind, const char *key,
                                   size_t key_size, const char *value, size_t value_size)
{
    (void)kind;
    struct head *head = context;
    head->has_spaced_name |= strpbrk(key, " \t") != NULL;
    struct bytes text = bytes_trim((struct bytes){value ? value : "", value_size});
    for (enum header header = 0; header < HEADERS; header++) {
        if (!bytes_is((struct bytes){key, key_size}, names[header]))
            continue;
        if (header == FORWARDED_FOR)
            note_forwarding(&head->origin, text);
        struct bytes *first = &head->values[header];
        if (!head->counts[header]++)
            *first = text;
        else if (header == CONTENT_TYPE)
            head->has_two_types |=
                text.size != first->size || strncasecmp(text.data, first->data, text.size) != 0;
    }
    return MHD_YES;
}

static enum MHD_Result join_accept(void *list, enum MHD_ValueKind kind, const char *key,
                                   const char *value)
{
    (void)kind;
    if (value && bytes_is(bytes_of(key), names[ACCEPT]))
        write_choice(list, value);
    return MHD_YES;
}

/* HTTP lets a client send a list as several lines. */
static bool read_accept_lines(struct head *head, struct MHD_Connection *http, struct error *error)
{
    struct writer list = WRITER_ON(head->accept_list);
    MHD_get_connection_values(http, MHD_HEADER_KIND, join_accept, &list);
    head->values[ACCEPT] = (struct bytes){list.data, list.size};
    if (list.size + 1 >= list.capacity)
        return fail(error, NOT_ACCEPTABLE,
                    "the Accept lines are too long to join; send them as one");
    return true;
}

bool head_read(struct head *head, struct MHD_Connection *http, struct error *error)
{
    *head = (struct head){0};
    for (enum header header = 0; header < HEADERS; header++)
        head->values[header] = bytes_of("");
    MHD_get_connection_values_n(http, MHD_HEADER_KIND, note_header, head);
    head->length = strtoull(head->values[CONTENT_LENGTH].data, NULL, 10);
    if (head->counts[TRACEPARENT] == 1)
        read_traceparent(&head->origin, head->values[TRACEPARENT]);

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
    if (head->counts[CONTENT_ENCODING] > 1) {
        error->accept_encoding = ACCEPTED_CODINGS;
        return fail(error, UNSUPPORTED_MEDIA_TYPE,
                    "Content-Encoding is given twice; compress the body once");
    }
    if (head->has_two_types)
        return fail(error, UNSUPPORTED_MEDIA_TYPE,
                    "Content-Type is given twice, with different values; send one");
    if (head->counts[ACCEPT] <= 1)
        return true;
    return read_accept_lines(head, http, error);
}
