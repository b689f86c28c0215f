/* The listening socket. */
#pragma once

#include <sys/socket.h>

#include "api/base/error.h"

/* As 127.0.0.1:8080 or [::1]:8080. A client of a Unix socket is just `unix`. */
struct address_text {
    char text[72];
};
struct address_text address_text(const struct sockaddr *);

/* A non-blocking socket that listens on ADDRESS:PORT or unix:PATH; or -1, and why not. */
int listener_open(const char *text, struct error *);
/* Refuses further clients, and removes a Unix socket's file. It stays open for any thread that
 * polls it. */
void listener_shut_down(int listener);
/* Whether only this machine can connect to it. */
bool listener_is_local(int listener);
/* Where it listens, with the port that the system picked. */
struct quotation listener_url(int listener, bool has_tls);
