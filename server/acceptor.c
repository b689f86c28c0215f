#include "server/acceptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { PAUSE_MILLISECONDS = 1, PAUSE_WITHOUT_DESCRIPTORS = 20 };

/* False if there is no client, or no descriptor for it. */
static bool accept_one(struct acceptor *acceptor)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int client =
        accept4(acceptor->listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0)
        return errno == ECONNABORTED;
    struct MHD_Daemon *daemon = acceptor->daemons[acceptor->accepted++ % acceptor->daemon_count];
    MHD_add_connection(daemon, client, (struct sockaddr *)&peer,
                       size); /* which closes it on failure */
    return true;
}

/* Returns whether to stop. */
static bool wait_for_stop(const struct acceptor *acceptor, int milliseconds)
{
    return poll(&(struct pollfd){acceptor->stop_signal, POLLIN, 0}, 1, milliseconds) > 0;
}

static void *keep_accepting(void *argument)
{
    struct acceptor *acceptor = argument;
    const struct connections *connections = acceptor->connections;
    for (;;) {
        struct pollfd events[] = {{acceptor->stop_signal, POLLIN, 0},
                                  {acceptor->listener, POLLIN, 0}};
        poll(events, 2, -1);
        if (events[0].revents)
            return NULL;
        /* A pause lets other connections end before the headroom runs out. */
        size_t open = connections->open, room = connections->limit + connections->headroom;
        if (open > room - connections->headroom / 4 && wait_for_stop(acceptor, PAUSE_MILLISECONDS))
            return NULL;
        if (open < room && !accept_one(acceptor) && errno != EAGAIN)
            wait_for_stop(acceptor, PAUSE_WITHOUT_DESCRIPTORS);
    }
}

bool acceptor_start(struct acceptor *acceptor)
{
    acceptor->stop_signal = eventfd(0, EFD_CLOEXEC);
    if (acceptor->stop_signal < 0)
        return false;
    acceptor->is_running = !pthread_create(&acceptor->thread, NULL, keep_accepting, acceptor);
    return acceptor->is_running;
}

void acceptor_stop(struct acceptor *acceptor)
{
    if (!acceptor->is_running)
        return;
    eventfd_write(acceptor->stop_signal, 1);
    pthread_join(acceptor->thread, NULL);
    close(acceptor->stop_signal);
    acceptor->is_running = false;
    /* Those clients believe that they are connected, and closing the listener would reset them. */
    for (size_t left = SOMAXCONN; left; left--)
        if (!accept_one(acceptor))
            break;
}
