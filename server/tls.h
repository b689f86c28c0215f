/* Certificates. libmicrohttpd keeps its first one, but a session can be given another. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>

#include "api/base/error.h"

struct certificate {
    atomic_size_t references;
    char *chain, *key; /* as PEM text */
    void *credentials; /* GnuTLS's */
};

/* The certificate that new connections get. It starts zeroed, but for the lock. */
struct tls {
    pthread_mutex_t lock;
    struct certificate *current;
};

/* Takes the text of two PEM files, or changes nothing. */
bool tls_replace(struct tls *, struct bytes chain, struct bytes key, struct error *);
/* Gives a connection the current certificate before its handshake. The caller gets a reference. */
struct certificate *tls_secure(struct tls *, struct MHD_Connection *);
/* Drops a reference, and frees the certificate with the last one. Takes null too. */
void certificate_release(struct certificate *);
