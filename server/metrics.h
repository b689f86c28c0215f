/* Counters in Prometheus's text format. Labels come from our own tables only. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "server/route.h"

enum { STATUSES = 12, DURATION_BUCKETS = 12 };
/* nginx's status for a request that ended before its reply was whole. */
enum { STATUS_UNFINISHED = 499 };

struct metrics {
    struct route_metrics {
        atomic_uint_fast64_t requests[STATUSES], durations[DURATION_BUCKETS], nanoseconds, values;
    } routes[MAX_ROUTES];
    atomic_uint_fast64_t reloads, failed_reloads;
    atomic_bool last_reload_failed;
};

/* What others keep count of, as read for one page. */
struct readings {
    size_t connections, memory_used, memory_limit;
    uint64_t log_lines_dropped;
    const char *isa;
};

void metrics_count(struct route_metrics *, unsigned status, int64_t duration, size_t values);
void metrics_count_reload(struct metrics *, bool succeeded);
void metrics_print(FILE *, const struct metrics *, const struct route *routes,
                   const struct readings *);
