#include "api/formats/json/service_error.h"

#include "engine/dtype.h"

/* OpenAI, Gemini and Ollama say `error`, Voyage and Jina `detail`, and Cohere `message`. */
bool names_service_error(struct bytes key)
{
    return bytes_is(key, "error") || bytes_is(key, "errors") || bytes_is(key, "detail") ||
           bytes_is(key, "message");
}

void service_error_add(struct service_error *self, struct bytes more)
{
    if (self->is_known)
        return;
    more = bytes_take(&more, sizeof self->text - self->size);
    memcpy(self->text + self->size, more.data, more.size);
    self->size += more.size;
}

void service_error_end(struct service_error *self)
{
    struct bytes text = bytes_trim((struct bytes){self->text, self->size});
    self->is_known = text.size > strlen("\"\"") && is_one_of(text.data[0], "\"{[");
    if (!self->is_known)
        self->size = 0;
}

/* The string of an object's `message`, or else all of the text. */
static struct bytes message_in(struct bytes json)
{
    const char *key = memmem(json.data, json.size, "\"message\"", strlen("\"message\""));
    struct bytes rest = json;
    if (key) {
        bytes_take(&rest, (size_t)(key - json.data));
        bytes_split(&rest, ':');
    }
    rest = bytes_trim(rest);
    if (!rest.size || rest.data[0] != '"')
        return bytes_trim(json);
    size_t end = 1;
    while (end < rest.size && rest.data[end] != '"')
        end += rest.data[end] == '\\' ? 2 : 1;
    return bytes_take(&rest, end + 1);
}

/* The log finds a body's text by its quotes, and only a JSON string brings its own. */
static const char *quote_for(struct bytes json)
{
    return !json.size || json.data[0] == '"' ? "" : "'";
}

bool refuse_service_error(const struct service_error *self, struct bytes id, struct error *error)
{
    enum { MOST_QUOTED = 280, MOST_OF_ID = 80 };
    struct bytes message = message_in((struct bytes){self->text, self->size});
    return fail(error, MALFORMED_BODY,
                "this is the embedding service's error%s%s%.*s%s, and has no vector: %s%.*s%s%s; "
                "mend that request, and send its reply",
                id.size ? " for the id " : "", quote_for(id), (int)min_size(id.size, MOST_OF_ID),
                id.data, quote_for(id), quote_for(message),
                (int)min_size(message.size, MOST_QUOTED), message.data,
                message.size > MOST_QUOTED ? "..." : "", quote_for(message));
}
