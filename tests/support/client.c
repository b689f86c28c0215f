#include "tests/support/client.h"

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

static size_t receive(char *data, size_t size, size_t count, void *blob)
{
    blob_add(blob, data, size * count);
    return size * count;
}

struct response fetch(const struct daemon *daemon, struct fetch request)
{
    struct response response = {0};
    SCOPED_BLOB url = {0};
    blob_printf(&url, "%s%s", daemon->url, request.path);
    blob_add(&response.head, "", 0);
    blob_add(&response.body, "", 0);
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (size_t i = 0; i < COUNT_OF(request.headers) && request.headers[i]; i++)
        headers = curl_slist_append(headers, request.headers[i]);

    CURL *curl = request.session ? request.session : curl_easy_init();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url.data);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &response.head);
    if (request.certificate)
        curl_easy_setopt(curl, CURLOPT_CAINFO, request.certificate);
    if (request.body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request.body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data);
    }
    if (curl_easy_perform(curl) == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    if (!request.session)
        curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return response;
}

void response_free(struct response *response)
{
    blob_free(&response->head);
    blob_free(&response->body);
}

long status_of(const struct daemon *daemon, struct fetch request)
{
    SCOPED_RESPONSE response = fetch(daemon, request);
    return response.status;
}

double metric(const struct daemon *daemon, const char *sample)
{
    SCOPED_RESPONSE response = fetch(daemon, (struct fetch){.path = "/metrics"});
    SCOPED_BLOB line = {0};
    blob_printf(&line, "\n%s ", sample);
    const char *found = strstr(response.body.data, line.data);
    return found ? strtod(found + line.size, NULL) : -1;
}

struct blob ramp(size_t count)
{
    float *floats = malloc(count * sizeof *floats);
    for (size_t i = 0; i < count; i++)
        floats[i] = (float)(i % 256);
    return (struct blob){(char *)floats, count * sizeof *floats};
}

bool is_ramp(struct bytes codes, size_t count)
{
    bool right = codes.size == count;
    for (size_t i = 0; right && i < count; i++)
        right = (unsigned char)codes.data[i] == i % 256;
    return right;
}

bool send_bytes(int socket, struct bytes bytes)
{
    for (ssize_t sent;
         bytes.size && (sent = send(socket, bytes.data, bytes.size, MSG_NOSIGNAL)) > 0;)
        bytes_take(&bytes, (size_t)sent);
    return !bytes.size;
}

int dial(const struct daemon *daemon, const char *text)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)daemon->port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60},
               sizeof(struct timeval));
    if (connect(client, (struct sockaddr *)&address, sizeof address))
        cr_assert_fail("cannot connect");
    send_bytes(client, bytes_of(text));
    return client;
}

struct blob read_to_end(int socket)
{
    struct blob all = {0};
    char block[16384];
    blob_add(&all, "", 0);
    for (ssize_t size; (size = read(socket, block, sizeof block)) > 0;)
        blob_add(&all, block, (size_t)size);
    close(socket);
    return all;
}

bool is_closed(int socket)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, 0) > 0;
}
