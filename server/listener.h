/* The listening socket. */
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include "api/base/error.h"

/* As 127.0.0.1:8080 or [::1]:8080. A client of a Unix socket is just `unix`. */
struct address_text {
    char text[72];
};
struct address_text address_text(const struct sockaddr *);

/* A non-blocking socket that listens on ADDRESS:PORT or unix:PATH; or -1, and why not. */
int listener_open(const char *text, struct error *);
/* The file that is now at a Unix socket's path. It is all zeros if there is none. */
struct stat listener_file(int listener);
/*
 * Refuses further clients, and removes a Unix socket's file unless another has taken its place. The
 * socket stays open for any thread that polls it.
 */
void listener_shut_down(int listener, const struct stat *own_file);
/* Whether only this machine can connect to it. */
bool listener_is_local(int listener);
/* Where it listens, with the port that the system picked. */
struct quotation listener_url(int listener, bool has_tls);
