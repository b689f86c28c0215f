/* The listening socket. */
#pragma once

#include "api/base/error.h"

/* A non-blocking socket that listens on ADDRESS:PORT, or -1 and why not. */
int listener_open(const char *text, struct error *);
bool listener_is_loopback(int listener);
/* Where it listens, with the port that the system picked. */
struct quotation listener_url(int listener, bool has_tls);
