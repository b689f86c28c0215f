/* Counters in Prometheus's text format. Labels come from our own tables and the profiles' names. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "server/route.h"

enum { STATUSES = 13, DURATION_BUCKETS = 12 };
/* nginx's status for a request that ended before its reply was whole. */
enum { STATUS_UNFINISHED = 499 };

/* A profile's counters outlive a reload, since Prometheus expects them never to fall. */
struct profile_metrics {
    struct profile_metrics *next;
    atomic_uint_fast64_t values, clipped;
    _Atomic double squares;
    char name[];
};

struct metrics {
    struct route_metrics {
        atomic_uint_fast64_t requests[STATUSES], durations[DURATION_BUCKETS], nanoseconds, values;
    } routes[MAX_ROUTES];
    struct profile_metrics *profiles; /* only the thread that loads them walks this list */
    atomic_uint_fast64_t reloads, failed_reloads;
    atomic_bool last_reload_failed;
};

/* What others keep count of, as read for one page. */
struct readings {
    size_t connections, memory_used, memory_limit;
    uint64_t log_lines_dropped;
    const char *isa;
    struct profile_metrics *const *profiles; /* those in use; null ends the list */
};

void metrics_count(struct route_metrics *, unsigned status, int64_t duration, size_t values);
/* Finds or adds them. Null if there is no memory. */
struct profile_metrics *metrics_of_profile(struct metrics *, struct bytes name);
void metrics_count_profile(struct profile_metrics *, struct profile_use);
void metrics_free(struct metrics *);
void metrics_count_reload(struct metrics *, bool succeeded);
void metrics_print(FILE *, const struct metrics *, const struct route *routes,
                   const struct readings *);
