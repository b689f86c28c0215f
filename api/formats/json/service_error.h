/* What an embedding service says where it has no vectors to give. */
#pragma once

#include "api/base/error.h"

/* The start of the JSON of such a member. It starts zeroed. */
struct service_error {
    size_t size;
    bool is_known; /* the text is whole, and says something */
    char text[768];
};

bool names_service_error(struct bytes key);
/* Each function takes a member's text. The first text that is not empty is kept. */
void service_error_add(struct service_error *, struct bytes);
void service_error_end(struct service_error *);

/* Sets the error, which quotes the service. `id` is the JSON of the line's id, or empty. */
bool refuse_service_error(const struct service_error *, struct bytes id, struct error *);
