/* Counters in Prometheus's text format. Labels come from our own tables and the names of profiles
 * and tokens. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "server/route.h"
#include "server/tokens.h"

enum { STATUSES = 13, DURATION_BUCKETS = 12 };
/* nginx's status for a request that ended before its reply was whole. */
enum { STATUS_UNFINISHED = 499 };

enum file_kind { PROFILE_FILES, TOKEN_FILE, METRICS_TOKEN_FILE, CERTIFICATE_FILES, FILE_KINDS };

struct reload_metrics {
    atomic_uint_fast64_t reloads, failures;
    atomic_bool is_failing[FILE_KINDS];
};

struct metrics {
    struct route_metrics {
        atomic_uint_fast64_t requests[STATUSES], durations[DURATION_BUCKETS], nanoseconds, values;
    } routes[MAX_ROUTES];
    struct reload_metrics reloading;
};

/* What others keep count of, as read for one page. */
struct readings {
    size_t connections, memory_used, memory_of_profiles, memory_limit;
    uint64_t log_lines_dropped;
    const char *isa;
    struct profiles *profiles;
    struct tokens *tokens;
};

/* The counters are atomic, so any thread may call these. */
void metrics_count(struct route_metrics *, unsigned status, int64_t duration, size_t values);
void metrics_print(FILE *, const struct metrics *, const struct route *routes,
                   const struct readings *);
