/* Clients of a daemon: libcurl for good manners, and bare sockets for bad ones. */
#pragma once

#include <curl/curl.h>

#include "tests/support/daemon.h"

#define RAW_TYPE "Content-Type: application/octet-stream"
/* Whole numbers from 0 to 255 are their own codes under this. */
#define IDENTITY "/v1/quantize?T=quint8&min_range=0&max_range=255"

/* Without a body it is a GET. */
struct fetch {
    const char *path;
    struct bytes body;
    const char *headers[4];
    const char *certificate;
    CURL *session; /* keeps its connection alive; null for a connection of its own */
};

struct response {
    long status; /* 0 if no whole response came */
    struct blob head, body;
};

struct response fetch(const struct daemon *, struct fetch);
void response_free(struct response *);
#define SCOPED_RESPONSE __attribute__((cleanup(response_free))) struct response
long status_of(const struct daemon *, struct fetch);
/* The value of the sample that starts with this text, or -1. */
double metric(const struct daemon *, const char *sample);

/* Floats that hold 0 to 255 over and over, and a check of their codes. */
struct blob ramp(size_t count);
bool is_ramp(struct bytes codes, size_t count);

/* Connects, and sends this text. */
int dial(const struct daemon *, const char *text);
bool send_bytes(int socket, struct bytes);
/* All that arrives until the peer closes; then closes the socket. */
struct blob read_to_end(int socket);
/* Whether the peer has closed, whatever is still unread. */
bool is_closed(int socket);
