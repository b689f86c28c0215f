/*
 * Gives a request's body to its job. What is quick is done at once, on the event thread. For what
 * may take long, the connection is suspended and a worker does it.
 */
#pragma once

#include "server/request_state.h"

/* These return false if the connection must be closed. */
bool body_feed(struct request *, struct bytes);
/* If the request is then suspended, the library calls again when it is done. */
bool body_finish(struct request *);
bool is_suspended(const struct request *);
/* Frees what the request still holds of its body. */
void body_drop(struct request *);
