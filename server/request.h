/* A request's life, as libmicrohttpd's callbacks. Each runs on its connection's own thread. */
#pragma once

#include <microhttpd.h>

/* Unlike the rest, this one runs on the thread that accepts. */
void request_on_connection(void *context, struct MHD_Connection *, void **socket_context,
                           enum MHD_ConnectionNotificationCode);
void *request_begin(void *context, const char *uri, struct MHD_Connection *);
enum MHD_Result request_handle(void *context, struct MHD_Connection *, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request_context);
void request_end(void *context, struct MHD_Connection *, void **request_context,
                 enum MHD_RequestTerminationCode);

struct server;
/* Logs and counts a request whose first line was too long, and so reached none of the above. */
void request_note_long_line(struct server *);
