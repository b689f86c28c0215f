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
/* For a connection before its handshake. It must release the certificate when it closes. */
struct certificate *tls_secure(struct tls *, struct MHD_Connection *);
/* The last holder frees it. Takes null too. */
void certificate_release(struct certificate *);
