/*
 * Our own count of connections, kept below libmicrohttpd's so that probes always get in, and the
 * deadlines that it lacks. A connection is cut by shutting its socket, which wakes its thread.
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
    _Atomic int64_t work_began; /* 0 unless its thread is computing, and so blind to the socket */
    atomic_bool is_cut;
    LIST_ENTRY(connection) link;
};

struct connections {
    size_t limit, headroom; /* probes and refusals are answered in the headroom */
    int64_t timeout;
    atomic_size_t busy;
    atomic_size_t open;

    pthread_mutex_t lock; /* for the rest; a listed socket stays open while it is held */
    size_t closing;       /* of the open ones */
    LIST_HEAD(, connection) all;
};

/* A connection needs a descriptor and a thread. Raises the limits on those, or lowers `limit`. */
void connections_init(struct connections *, size_t limit, size_t other_threads, int64_t timeout);
void connections_add(struct connections *, struct connection *, int socket, bool has_tls);
void connections_remove(struct connections *, struct connection *);

/* A connection's own thread calls these, once for each request. */
void connection_begin_request(struct connection *, int64_t now);
/* Makes it busy, unless as many as the limit are. */
bool connection_admit(struct connections *, struct connection *);
void connection_end_request(struct connections *, struct connection *, bool was_admitted,
                            int64_t now);

/*
 * After a connection's last reply, discards what the client sends until it closes. The sweep ends
 * that at the deadline of the request that started at `began`. Closing at once would reset a client
 * that reads its reply only when it has sent its whole body.
 */
void connection_linger(struct connection *, int64_t began);

bool connection_peer_left(const struct connection *);

/* Call this several times a second. With `drop_idle`, cuts all that have begun no request. */
void connections_sweep(struct connections *, bool drop_idle);
void connections_cut_all(struct connections *);
