#include "server/metrics.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "api/base/clock.h"

static const unsigned statuses[STATUSES] = {
    200, 400, 401, 404, 405, 406, 409, 413, 415, 422, STATUS_UNFINISHED, 503, 500};
static const double bucket_seconds[DURATION_BUCKETS] = {
    0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 30, INFINITY};

void metrics_count(struct route_metrics *counters, unsigned status, int64_t duration, size_t values)
{
    size_t kind = 0, bucket = 0;
    while (kind + 1 < STATUSES && statuses[kind] != status)
        kind++;
    while ((double)duration > bucket_seconds[bucket] * (double)SECOND)
        bucket++;
    counters->requests[kind]++;
    counters->durations[bucket]++;
    counters->nanoseconds += (uint64_t)duration;
    counters->values += values;
}

struct profile_metrics *metrics_of_profile(struct metrics *metrics, struct bytes name)
{
    struct profile_metrics *counters = metrics->profiles;
    while (counters && strcmp(counters->name, name.data) != 0)
        counters = counters->next;
    if (counters || !(counters = calloc(1, sizeof *counters + name.size + 1)))
        return counters;
    memcpy(counters->name, name.data, name.size);
    counters->next = metrics->profiles;
    return metrics->profiles = counters;
}

void metrics_count_profile(struct profile_metrics *counters, struct profile_use use)
{
    counters->values += use.values;
    counters->clipped += use.clipped;
    double squares = counters->squares;
    while (!atomic_compare_exchange_weak(&counters->squares, &squares, squares + use.squares))
        continue;
}

void metrics_free(struct metrics *metrics)
{
    for (struct profile_metrics *next; metrics->profiles; metrics->profiles = next) {
        next = metrics->profiles->next;
        free(metrics->profiles);
    }
}

void metrics_count_reload(struct metrics *metrics, bool succeeded)
{
    metrics->reloads++;
    metrics->failed_reloads += !succeeded;
    metrics->last_reload_failed = !succeeded;
}

static void describe(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP quantd_%s %s\n# TYPE quantd_%s %s\n", name, help, name, type);
}

static void print_single(FILE *out, const char *name, const char *type, const char *help,
                         uint64_t value)
{
    describe(out, name, type, help);
    fprintf(out, "quantd_%s %" PRIu64 "\n", name, value);
}

static void print_requests(FILE *out, const struct route *route,
                           const struct route_metrics *counters)
{
    for (size_t kind = 0; kind < STATUSES; kind++)
        if (counters->requests[kind] || (route->operation && statuses[kind] == 200))
            fprintf(out, "quantd_requests_total{route=\"%s\",status=\"%u\"} %" PRIu64 "\n",
                    route->path, statuses[kind], (uint64_t)counters->requests[kind]);
}

static void print_durations(FILE *out, const struct route *route,
                            const struct route_metrics *counters)
{
    const char *name = "quantd_request_duration_seconds";
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
        count += counters->durations[bucket];
        fprintf(out, "%s_bucket{route=\"%s\",le=\"%s\"} %" PRIu64 "\n", name, route->path,
                isinf(bucket_seconds[bucket]) ? "+Inf" : spelt(bucket_seconds[bucket]).text, count);
    }
    fprintf(out, "%s_sum{route=\"%s\"} %.9f\n", name, route->path,
            (double)counters->nanoseconds / (double)SECOND);
    fprintf(out, "%s_count{route=\"%s\"} %" PRIu64 "\n", name, route->path, count);
}

static void print_values_read(FILE *out, const struct route *route,
                              const struct route_metrics *counters)
{
    if (route->operation)
        fprintf(out, "quantd_values_total{route=\"%s\"} %" PRIu64 "\n", route->path,
                (uint64_t)counters->values);
}

static void print_profiles(FILE *out, struct profile_metrics *const *profiles)
{
    static const char *const families[][2] = {
        {"profile_values_total", "Values quantized by a profile."},
        {"profile_clipped_total", "Those of them outside its range."},
        {"profile_squares_total", "The sum of their squares."}};
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        describe(out, families[family][0], "counter", families[family][1]);
        for (struct profile_metrics *const *profile = profiles; *profile; profile++) {
            double figures[] = {(double)(*profile)->values, (double)(*profile)->clipped,
                                (*profile)->squares};
            fprintf(out, "quantd_%s{profile=\"", families[family][0]);
            for (const char *c = (*profile)->name; *c; c++)
                fprintf(out, is_one_of(*c, "\\\"\n") ? "\\%c" : "%c", *c == '\n' ? 'n' : *c);
            fprintf(out, "\"} %.17g\n", figures[family]);
        }
    }
}

void metrics_print(FILE *out, const struct metrics *metrics, const struct route *routes,
                   const struct readings *now)
{
    static const struct {
        const char *name, *type, *help;
        void (*print)(FILE *, const struct route *, const struct route_metrics *);
    } by_route[] = {
        {"requests_total", "counter", "Requests that have ended.", print_requests},
        {"request_duration_seconds", "histogram", "From the request line to the reply's last byte.",
         print_durations},
        {"values_total", "counter", "Input values of the requests that succeeded.",
         print_values_read},
    };
    for (size_t i = 0; i < COUNT_OF(by_route); i++) {
        describe(out, by_route[i].name, by_route[i].type, by_route[i].help);
        for (size_t route = 0; routes[route].path[0]; route++)
            by_route[i].print(out, &routes[route], &metrics->routes[route]);
    }
    print_profiles(out, now->profiles);
    print_single(out, "connections", "gauge", "Open connections.", now->connections);
    print_single(out, "memory_used_bytes", "gauge", "Held by requests, or kept for reuse.",
                 now->memory_used);
    print_single(out, "memory_limit_bytes", "gauge", "The --max-memory option.", now->memory_limit);
    print_single(out, "log_lines_dropped_total", "counter", "Log lines that stderr could not take.",
                 now->log_lines_dropped);
    print_single(out, "reloads_total", "counter", "Reloads asked for by SIGHUP.", metrics->reloads);
    print_single(out, "reload_failures_total", "counter", "Reloads that met a bad file.",
                 metrics->failed_reloads);
    print_single(out, "last_reload_failed", "gauge",
                 "1 while the files in use are older than those on disk.",
                 metrics->last_reload_failed);
    describe(out, "build_info", "gauge", "The version, and the instruction set in use.");
    fprintf(out, "quantd_build_info{version=\"%s\",isa=\"%s\"} 1\n", PACKAGE_VERSION, now->isa);
}
