#include "server/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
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

static bool bind_and_listen(int listener, const struct addrinfo *address)
{
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0)
        return false;
    if (bind(listener, address->ai_addr, address->ai_addrlen) != 0)
        return false;
    return listen(listener, SOMAXCONN) == 0;
}

int listener_open(const char *text, struct error *error)
{
    struct addrinfo *address = parse_address(text);
    if (!address) {
        error_set(error, INTERNAL_ERROR, NULL,
                  "--listen is %s; it must be like 127.0.0.1:8080, "
                  "0.0.0.0:8080 or [::1]:8080",
                  quoted(bytes_of(text)).text);
        return -1;
    }
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || !bind_and_listen(listener, address)) {
        error_set(error, INTERNAL_ERROR, NULL,
                  "cannot listen on %s: %s; choose another with --listen", text, strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(address);
    return listener;
}

struct address_text address_text(const struct sockaddr *address)
{
    bool is_ipv6 = address->sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    getnameinfo(address, is_ipv6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    struct address_text spelt;
    snprintf(spelt.text, sizeof spelt.text, is_ipv6 ? "[%s]:%s" : "%s:%s", host, port);
    return spelt;
}

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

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
    snprintf(url.text, sizeof url.text, "%s://%s", has_tls ? "https" : "http",
             address_text(&address.any).text);
    return url;
}

bool listener_is_loopback(int listener)
{
    union address address = address_of(listener);
    if (address.any.sa_family == AF_INET)
        return ntohl(address.ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *ipv6 = &address.ipv6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ipv6) ||
           (IN6_IS_ADDR_V4MAPPED(ipv6) && ipv6->s6_addr[12] == IN_LOOPBACKNET);
}
