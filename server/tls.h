/* Certificates. libmicrohttpd keeps its first one, but a session can be given another. */
#pragma once

#include <microhttpd.h>

#include "api/base/error.h"

struct certificate;

/* From the text of two PEM files. Null on failure. */
struct certificate *certificate_load(char *chain, char *key, struct error *);
/* For a connection before its handshake. The certificate must outlive it. */
void certificate_use(struct certificate *, struct MHD_Connection *);
/* Takes null too. */
void certificate_free(struct certificate *);
