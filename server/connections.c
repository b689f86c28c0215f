#include "server/connections.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "api/base/clock.h"
#include "engine/dtype.h"
#include "server/machine.h"

enum { HEADROOM = 256, OTHER_DESCRIPTORS = 16, SPARE_THREADS = 8 };
/* A connection that is marked for eviction gets this long to send a request, such as a probe. */
#define GRACE (500 * MILLISECOND)
/* Work that is quicker is finished even for a client that has closed its sending side. */
#define LONG_WORK (500 * MILLISECOND)
/* The kernel times a socket's traffic in ticks of up to this length. */
#define KERNEL_TICK (20 * MILLISECOND)

static size_t room_beside(size_t others, size_t allowed)
{
    return allowed > others + 2 ? allowed - others : 2;
}

void connections_init(struct connections *connections, size_t limit, size_t other_threads,
                      int64_t timeout)
{
    size_t wanted = limit + HEADROOM + OTHER_DESCRIPTORS;
    other_threads += SPARE_THREADS;
    size_t room =
        min_size(room_beside(OTHER_DESCRIPTORS, machine_allow_descriptors(wanted)),
                 room_beside(other_threads, machine_allow_threads(wanted + other_threads)));
    size_t headroom = min_size(HEADROOM, room / 2);
    *connections = (struct connections){.limit = min_size(limit, room - headroom),
                                        .headroom = headroom,
                                        .timeout = timeout,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
}

static bool has_begun(const struct connection *connection)
{
    return connection->request_began > connection->idle_since;
}

static int64_t last_change(const struct connection *connection)
{
    return has_begun(connection) ? connection->request_began : connection->idle_since;
}

/* Does nothing if the connection's thread has changed its state meanwhile. */
static void cut(struct connections *connections, struct connection *connection,
                enum connection_state from, enum connection_state reason)
{
    if (from > BUSY || !atomic_compare_exchange_strong(&connection->state, &from, reason))
        return;
    connection->is_cut = true;
    connections->closing++;
    if (from == BUSY) /* or closing would leave the unsent reply in the kernel for minutes */
        setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    shutdown(connection->socket, SHUT_RDWR);
}

/* `queue` is SIOCINQ or SIOCOUTQ. */
static bool has_queued_bytes(const struct connection *connection, unsigned long queue)
{
    int bytes = 0;
    return !ioctl(connection->socket, queue, &bytes) && bytes;
}

/* The mark lapses when a request begins. */
static bool is_marked_for_eviction(const struct connection *connection)
{
    return connection->marked_idle_since == last_change(connection);
}

/* Cuts an idle connection, unless the first bytes of a request have just arrived on it. */
static void evict(struct connections *connections, struct connection *connection, int64_t now)
{
    if (!has_begun(connection) && has_queued_bytes(connection, SIOCINQ))
        connection_begin_request(connection, now);
    else
        cut(connections, connection, IDLE, CUT_FOR_ROOM);
}

/*
 * Past the limit, the longest-idle connection is marked, and goes once its grace is over. In a
 * flood it goes at once, even with half a head or a refused body on it.
 */
static void make_room(struct connections *connections, const struct connection *newcomer,
                      int64_t now)
{
    for (;;) {
        size_t live = connections->open - connections->closing;
        if (live <= connections->limit)
            return;
        bool flooded = live > connections->limit + connections->headroom / 2;
        struct connection *oldest = NULL;
        for (struct connection *c = LIST_NEXT(newcomer, link); c; c = LIST_NEXT(c, link)) {
            if (c->state != IDLE)
                continue;
            if (!flooded && is_marked_for_eviction(c))
                live--;
            else if ((flooded || !has_begun(c)) &&
                     (!oldest || last_change(c) < last_change(oldest)))
                oldest = c;
        }
        if (!oldest || live <= connections->limit)
            return;
        if (flooded || now - last_change(oldest) >= GRACE)
            evict(connections, oldest, now);
        else
            oldest->marked_idle_since = oldest->idle_since;
    }
}

void connections_add(struct connections *connections, struct connection *connection, int socket,
                     bool has_tls)
{
    int64_t now = clock_now();
    *connection =
        (struct connection){.socket = socket, .has_tls = has_tls, .opened = now, .idle_since = now};
    pthread_mutex_lock(&connections->lock);
    LIST_INSERT_HEAD(&connections->all, connection, link);
    connections->open++;
    make_room(connections, connection, now);
    pthread_mutex_unlock(&connections->lock);
    /* This is the thread that accepts: a pause lets others end before the headroom runs out. */
    if (connections->open > connections->limit + connections->headroom * 3 / 4)
        pause_briefly();
}

void connections_remove(struct connections *connections, struct connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    LIST_REMOVE(connection, link);
    connections->open--;
    connections->closing -= connection->is_cut;
    pthread_mutex_unlock(&connections->lock);
}

void connection_begin_request(struct connection *connection, int64_t now)
{
    if (!has_begun(connection))
        atomic_store_explicit(&connection->request_began, now, memory_order_relaxed);
}

bool connection_admit(struct connections *connections, struct connection *connection)
{
    enum connection_state idle = IDLE;
    /* A client can have its reply, and be back, before its last request has given up its place. */
    for (int tries = 3; tries && connections->busy >= connections->limit; tries--)
        pause_briefly();
    if (connections->busy++ < connections->limit &&
        atomic_compare_exchange_strong(&connection->state, &idle, BUSY))
        return true;
    connections->busy--;
    return false;
}

void connection_end_request(struct connections *connections, struct connection *connection,
                            bool was_admitted, int64_t now)
{
    enum connection_state busy = BUSY;
    atomic_store_explicit(&connection->idle_since, now, memory_order_relaxed);
    atomic_compare_exchange_strong(&connection->state, &busy, IDLE);
    connections->busy -= was_admitted;
}

/* libmicrohttpd shows us nothing before a whole request line, so ask the kernel. */
static void notice_first_bytes(struct connection *connection, int64_t now)
{
    struct tcp_info info = {0};
    bool is_first = connection->idle_since == connection->opened;
    if (is_first && connection->has_tls)
        return; /* a handshake's bytes begin no request */
    if (getsockopt(connection->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
        return;
    int64_t last_received = now - info.tcpi_last_data_recv * MILLISECOND;
    bool has_new_bytes = is_first ? info.tcpi_data_segs_in > 0
                                  : last_received > connection->idle_since + KERNEL_TICK;
    if (has_new_bytes)
        connection_begin_request(connection, now);
}

void connection_linger(struct connection *connection, int64_t began)
{
    /* To the sweep, that request is still going on. */
    connection->request_began = began;
    connection->idle_since = began - 1;
    char dropped[1 << 16];
    shutdown(connection->socket, SHUT_WR);
    while (!connection->is_cut) {
        if (poll(&(struct pollfd){.fd = connection->socket, .events = POLLIN}, 1, -1) <= 0)
            return;
        if (recv(connection->socket, dropped, sizeof dropped, MSG_TRUNC) <= 0)
            return;
    }
}

bool connection_peer_left(const struct connection *connection)
{
    return poll(&(struct pollfd){.fd = connection->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

static bool is_abandoned(const struct connection *connection, int64_t now)
{
    int64_t began = connection->work_began;
    return began && now - began > LONG_WORK && connection_peer_left(connection);
}

void connections_sweep(struct connections *connections, bool drop_idle)
{
    pthread_mutex_lock(&connections->lock);
    int64_t now = clock_now();
    for (struct connection *c = LIST_FIRST(&connections->all); c; c = LIST_NEXT(c, link)) {
        enum connection_state state = c->state;
        if (state == IDLE && !has_begun(c))
            notice_first_bytes(c, now);
        if (now - last_change(c) >= connections->timeout)
            cut(connections, c, state, CUT_AT_DEADLINE);
        else if (is_abandoned(c, now))
            cut(connections, c, state, CUT_ABANDONED);
        else if (is_marked_for_eviction(c) && now - last_change(c) >= GRACE)
            evict(connections, c, now);
        else if (drop_idle && !has_begun(c) && !has_queued_bytes(c, SIOCINQ) &&
                 !has_queued_bytes(c, SIOCOUTQ))
            cut(connections, c, IDLE, CUT_AT_EXIT);
    }
    pthread_mutex_unlock(&connections->lock);
}

void connections_cut_all(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    for (struct connection *c = LIST_FIRST(&connections->all); c; c = LIST_NEXT(c, link))
        cut(connections, c, c->state, CUT_AT_EXIT);
    pthread_mutex_unlock(&connections->lock);
}
