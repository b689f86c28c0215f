#include "server/metrics.h"

#include <inttypes.h>
#include <math.h>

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

/* Starts a sample, up to the quote that ends its first label. */
static void begin_labelled(FILE *out, const char *name, const char *label, const char *value)
{
    fprintf(out, "quantd_%s{%s=\"", name, label);
    for (const char *c = value; *c; c++) {
        if (is_one_of(*c, "\\\"\n"))
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputc('"', out);
}

static void print_token_requests(void *out, const char *name, uint64_t requests)
{
    begin_labelled(out, "token_requests_total", "token_name", name);
    fprintf(out, "} %" PRIu64 "\n", requests);
}

static void begin_sample(FILE *out, const char *name, const struct profile *profile)
{
    begin_labelled(out, name, "profile", profile->name.data);
}

static void print_profile_digest(void *out, const struct listed_profile *listed)
{
    begin_sample(out, "profile_info", listed->profile);
    fprintf(out, ",digest=\"%s\"} 1\n", listed->profile->digest);
}

static void print_profile_values(void *out, const struct listed_profile *listed)
{
    begin_sample(out, "profile_values_total", listed->profile);
    fprintf(out, "} %" PRIu64 "\n", listed->totals.values);
}

static void print_profile_clipped(void *out, const struct listed_profile *listed)
{
    begin_sample(out, "profile_clipped_total", listed->profile);
    fprintf(out, "} %" PRIu64 "\n", listed->totals.clipped);
}

static void print_profile_squares(void *out, const struct listed_profile *listed)
{
    begin_sample(out, "profile_squares_total", listed->profile);
    fprintf(out, "} %.17g\n", listed->totals.squares);
}

static void print_profile_alignment(void *out, const struct listed_profile *listed)
{
    const struct profile *profile = listed->profile;
    double alignment =
        recent_alignment(&profile->recent, param_row(&profile->params, P_INPUT_MEAN));
    if (isnan(alignment))
        return;
    begin_sample(out, "profile_input_alignment", profile);
    fprintf(out, "} %.6f\n", alignment);
}

static void print_profiles(FILE *out, struct profiles *profiles)
{
    static const struct {
        const char *name, *type, *help;
        void (*print)(void *out, const struct listed_profile *);
    } by_profile[] = {
        {"profile_info", "gauge", "Each profile in use, with its digest.", print_profile_digest},
        {"profile_values_total", "counter", "Values quantized by a profile.", print_profile_values},
        {"profile_clipped_total", "counter", "Those of them outside its range.",
         print_profile_clipped},
        {"profile_squares_total", "counter", "The sum of their squares.", print_profile_squares},
        {"profile_input_alignment", "gauge",
         "The cosine between the mean of its latest rows and its input_mean.",
         print_profile_alignment},
    };
    for (size_t i = 0; i < COUNT_OF(by_profile); i++) {
        describe(out, by_profile[i].name, by_profile[i].type, by_profile[i].help);
        profiles_each(profiles, by_profile[i].print, out);
    }
}

static void print_reloading(FILE *out, const struct reload_metrics *reloading)
{
    static const char *const kinds[FILE_KINDS] = {[PROFILE_FILES] = "profiles",
                                                  [TOKEN_FILE] = "tokens",
                                                  [METRICS_TOKEN_FILE] = "metrics_tokens",
                                                  [CERTIFICATE_FILES] = "certificate"};
    print_single(out, "reloads_total", "counter", "Reloads, on SIGHUP or because files changed.",
                 reloading->reloads);
    print_single(out, "reload_failures_total", "counter", "Reloads that met a bad file.",
                 reloading->failures);
    describe(out, "reload_failing", "gauge", "1 while a file of this kind cannot be used.");
    bool any_is_failing = false;
    for (enum file_kind kind = 0; kind < FILE_KINDS; kind++) {
        bool is_failing = reloading->is_failing[kind];
        fprintf(out, "quantd_reload_failing{files=\"%s\"} %d\n", kinds[kind], is_failing);
        any_is_failing |= is_failing;
    }
    print_single(out, "last_reload_failed", "gauge", "1 while a file of any kind cannot be used.",
                 any_is_failing);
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
    describe(out, "token_requests_total", "counter",
             "Requests that came with a token of this name.");
    tokens_each_name(now->tokens, print_token_requests, out);
    print_single(out, "connections", "gauge", "Open connections.", now->connections);
    print_single(out, "memory_used_bytes", "gauge", "Held by requests.", now->memory_used);
    print_single(out, "memory_profiles_bytes", "gauge", "Held by profiles.",
                 now->memory_of_profiles);
    print_single(out, "memory_limit_bytes", "gauge", "The --max-memory option.", now->memory_limit);
    print_single(out, "log_lines_dropped_total", "counter", "Log lines that stderr could not take.",
                 now->log_lines_dropped);
    print_reloading(out, &metrics->reloading);
    describe(out, "build_info", "gauge", "The version, and the instruction set in use.");
    fprintf(out, "quantd_build_info{version=\"%s\",isa=\"%s\"} 1\n", PACKAGE_VERSION, now->isa);
}
