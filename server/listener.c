#include "server/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Null if it is not ADDRESS:PORT. No name is looked up, but localhost is known. */
static struct addrinfo *parse_address(const char *text)
{
    struct bytes port = bytes_trim(bytes_of(text));
    bool is_ipv6 = bytes_drop_prefix(&port, "[");
    struct bytes host = bytes_split(&port, is_ipv6 ? ']' : ':');
    if (is_ipv6 && !bytes_drop_prefix(&port, ":"))
        return NULL;
    if (bytes_is(host, "localhost"))
        host = bytes_of("127.0.0.1");
    char node[64], service[16];
    snprintf(node, sizeof node, "%.*s", (int)host.size, host.data);
    snprintf(service, sizeof service, "%.*s", (int)port.size, port.data);
    struct addrinfo *found,
        hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    bool is_port = is_digit(service[0]) && strtol(service, NULL, 10) <= UINT16_MAX;
    if (!is_port || getaddrinfo(node, service, &hints, &found) != 0)
        return NULL;
    return found;
}

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
};

static int listen_on(const struct sockaddr *address, socklen_t size, const char *text,
                     struct error *error)
{
    enum { OWNER_AND_GROUP = 0660 };
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_bound = listener >= 0 &&
                    !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                    !bind(listener, address, size);
    /* Nobody can connect before listen(), so nobody gets in by the permissions that bind() gave. */
    if (is_bound && address->sa_family == AF_UNIX)
        is_bound = !chmod(((const union address *)address)->local.sun_path, OWNER_AND_GROUP);
    if (is_bound && !listen(listener, SOMAXCONN))
        return listener;
    error_set(error, INTERNAL_ERROR, NULL, "cannot listen on %s: %s; choose another with --listen",
              text, strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

/* A server that was killed leaves its file. Only a socket that nobody listens on is removed. */
static void remove_if_stale(const union address *address)
{
    struct stat status;
    if (lstat(address->local.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, &address->any, sizeof address->local) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(probe);
}

static int listen_on_path(struct bytes path, const char *text, struct error *error)
{
    union address address = {.local.sun_family = AF_UNIX};
    if (!path.size || path.size >= sizeof address.local.sun_path) {
        error_set(error, INTERNAL_ERROR, NULL,
                  "--listen has a path of %zu bytes, and that of a Unix socket has 1 to %zu",
                  path.size, sizeof address.local.sun_path - 1);
        return -1;
    }
    memcpy(address.local.sun_path, path.data, path.size);
    remove_if_stale(&address);
    return listen_on(&address.any, sizeof address.local, text, error);
}

int listener_open(const char *text, struct error *error)
{
    struct bytes path = bytes_trim(bytes_of(text));
    if (bytes_drop_prefix(&path, "unix://") || bytes_drop_prefix(&path, "unix:") ||
        (path.size && is_one_of(path.data[0], "/.")))
        return listen_on_path(path, text, error);
    struct addrinfo *address = parse_address(text);
    if (!address) {
        error_set(error, INTERNAL_ERROR, NULL,
                  "--listen is %s; it must be like 127.0.0.1:8080, "
                  "0.0.0.0:8080, [::1]:8080 or unix:/run/quantd.sock",
                  quoted(bytes_of(text)).text);
        return -1;
    }
    int listener = listen_on(address->ai_addr, address->ai_addrlen, text, error);
    freeaddrinfo(address);
    return listener;
}

struct address_text address_text(const struct sockaddr *address)
{
    if (address->sa_family == AF_UNIX)
        return (struct address_text){"unix"};
    bool is_ipv6 = address->sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    getnameinfo(address, is_ipv6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    struct address_text spelt;
    snprintf(spelt.text, sizeof spelt.text, is_ipv6 ? "[%s]:%s" : "%s:%s", host, port);
    return spelt;
}

static union address address_of(int listener)
{
    union address address = {0};
    getsockname(listener, &address.any, &(socklen_t){sizeof address});
    return address;
}

struct quotation listener_url(int listener, bool has_tls)
{
    union address address = address_of(listener);
    struct quotation url;
    if (address.any.sa_family == AF_UNIX) {
        snprintf(url.text, sizeof url.text, "unix:%s", address.local.sun_path);
        return url;
    }
    snprintf(url.text, sizeof url.text, "%s://%s", has_tls ? "https" : "http",
             address_text(&address.any).text);
    return url;
}

struct stat listener_file(int listener)
{
    union address address = address_of(listener);
    struct stat file;
    bool has_file = address.any.sa_family == AF_UNIX && !lstat(address.local.sun_path, &file);
    return has_file ? file : (struct stat){0};
}

void listener_shut_down(int listener, const struct stat *own_file)
{
    union address address = address_of(listener);
    struct stat file = listener_file(listener);
    if (S_ISSOCK(file.st_mode) && file.st_dev == own_file->st_dev &&
        file.st_ino == own_file->st_ino)
        unlink(address.local.sun_path);
    shutdown(listener, SHUT_RDWR);
}

bool listener_is_local(int listener)
{
    union address address = address_of(listener);
    if (address.any.sa_family == AF_UNIX)
        return true;
    if (address.any.sa_family == AF_INET)
        return ntohl(address.ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *ipv6 = &address.ipv6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ipv6) ||
           (IN6_IS_ADDR_V4MAPPED(ipv6) && ipv6->s6_addr[12] == IN_LOOPBACKNET);
}
