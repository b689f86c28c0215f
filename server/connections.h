/*
 * Our own count of connections, kept below libmicrohttpd's so that probes always get in, and the
 * deadlines that it lacks. A connection is cut by shutting its socket, which is an event for the
 * library.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* A connection is busy with an admitted request, or else idle; once cut, it keeps the reason. */
enum connection_state { IDLE, BUSY, CUT_FOR_ROOM, CUT_AT_DEADLINE, CUT_ABANDONED, CUT_AT_EXIT };

struct connection {
    int socket;
    bool has_tls;
    int64_t opened;
    int64_t marked_idle_since; /* its idle_since when it was marked to make room */
    _Atomic enum connection_state state;
    _Atomic int64_t idle_since;
    _Atomic int64_t request_began; /* no request has begun while this is not after idle_since */
    _Atomic int64_t
        work_began; /* 0 unless a worker has its request, and nothing reads the socket */
    atomic_bool is_cut;
    LIST_ENTRY(connection) link;
};

struct connections {
    size_t limit, headroom; /* probes and refusals are answered in the headroom */
    int64_t timeout;
    atomic_size_t busy;
    atomic_size_t open;
    _Atomic int64_t last_wait; /* for a place, in connection_admit() */

    pthread_mutex_t lock; /* for the rest; a listed socket stays open while it is held */
    size_t closing;       /* of the open ones */
    LIST_HEAD(, connection) all;
};

/* A connection needs a descriptor. This raises the limit on those, or else lowers `limit`. */
void connections_init(struct connections *, size_t limit, size_t other_descriptors,
                      int64_t timeout);
void connections_add(struct connections *, struct connection *, int socket, bool has_tls);
void connections_remove(struct connections *, struct connection *);

/* A connection's event thread calls these, once for each request. */
void connection_begin_request(struct connection *, int64_t now);
/* Makes it busy, unless as many as the limit are. */
bool connection_admit(struct connections *, struct connection *);
void connection_end_request(struct connections *, struct connection *, bool was_admitted,
                            int64_t now);

/*
 * A client that reads its reply only when it has sent its whole body would be reset by closing at
 * once. The first of these keeps a socket open past the library's use of it, and returns whether it
 * could. The second then blocks, and discards what the client sends. It closes the socket when the
 * client does, or at the deadline of the request that started at `began`.
 */
bool connection_keep_socket(struct connections *, struct connection *, int64_t began);
void connection_linger(struct connections *, struct connection *);

bool connection_peer_left(const struct connection *);

/* Call this several times a second. With `drop_idle`, cuts all that have begun no request. */
void connections_sweep(struct connections *, bool drop_idle);
void connections_cut_all(struct connections *);
