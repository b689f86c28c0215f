/*
 * The socket's speed: a server that reads a body, and returns a quarter as many bytes.
 * With "like-quantd" it has quantd's threads and headers, and so shows the most that quantd can
 * reach.
 */
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_REPLY = 32 << 20 };

static bool is_like_quantd;

static void add_quantd_headers(struct MHD_Response *response)
{
    MHD_add_response_header(response, "Content-Type", "application/octet-stream");
    MHD_add_response_header(response, "Quantd-Dtype", "int8");
    MHD_add_response_header(response, "Quantd-Shape", "768");
    MHD_add_response_header(response, "Quantd-Output-Min", "-4.031496");
    MHD_add_response_header(response, "Quantd-Output-Max", "4");
    MHD_add_response_header(response, "X-Request-Id", "906fed3230fbec27");
}

static enum MHD_Result handle(void *zeros, struct MHD_Connection *http, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    (void)path, (void)method, (void)version, (void)upload;
    if (!*state || *upload_size) {
        *state = zeros;
        *upload_size = 0;
        return MHD_YES;
    }
    const char *length = MHD_lookup_connection_value(http, MHD_HEADER_KIND, "Content-Length");
    size_t size = length ? strtoul(length, NULL, 10) / 4 : 0;
    if (size > MAX_REPLY)
        return MHD_NO;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, zeros, MHD_RESPMEM_PERSISTENT);
    if (is_like_quantd)
        add_quantd_headers(response);
    enum MHD_Result result = MHD_queue_response(http, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

int main(int argc, char **argv)
{
    static char reply[MAX_REPLY];
    is_like_quantd = argc == 3 && strcmp(argv[2], "like-quantd") == 0;
    if (argc != 2 && !is_like_quantd) {
        fputs("usage: no-work PORT [like-quantd]\n", stderr);
        return 2;
    }
    memset(reply, 1, sizeof reply); /* real pages, not the kernel's one page of zeros */
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    unsigned threads = is_like_quantd ? MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION
                                      : MHD_USE_EPOLL_INTERNAL_THREAD;
    if (!MHD_start_daemon(threads | MHD_USE_ERROR_LOG, 0, NULL, NULL, handle, reply,
                          MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_THREAD_POOL_SIZE,
                          is_like_quantd ? 0u : 2u, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                          (size_t)64 << 10, MHD_OPTION_CONNECTION_LIMIT, 4096u, MHD_OPTION_END))
        return 1;
    pause();
}
