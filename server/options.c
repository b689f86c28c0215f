#include "server/options.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/base/clock.h"
#include "api/base/decimal.h"
#include "server/help.h"
#include "server/machine.h"

/* Each returns null, or what the value must be. */
typedef const char *parser(struct bytes text, void *field);

static bool take_number(struct bytes *text, double *number)
{
    size_t length =
        (size_t)(parse_double(text->data, text->data + text->size, number) - text->data);
    bytes_take(text, length);
    *text = bytes_trim(*text);
    return length;
}

static const char *parse_path(struct bytes text, void *field)
{
    *(const char **)field = text.data;
    return NULL;
}

static const char *parse_count(struct bytes text, void *field)
{
    double count;
    if (!take_number(&text, &count) || text.size || !(count >= 1 && count <= 1e6) ||
        count != rint(count))
        return "a whole number from 1 to 1000000";
    *(size_t *)field = (size_t)count;
    return NULL;
}

const char *parse_size(struct bytes text, void *field)
{
    static const char *const units[] = {"K", "M", "G"};
    double size = 0;
    take_number(&text, &size);
    for (int i = 0; i < (int)COUNT_OF(units); i++) {
        if (bytes_drop_prefix(&text, units[i])) {
            size = ldexp(size, 10 * (i + 1));
            bytes_drop_prefix(&text, "i");
            break;
        }
    }
    bytes_drop_prefix(&text, "B");
    if (text.size || !(size >= 1 && size <= 0x1p50))
        return "a size above 0, like 65536, 512K, 64M or 1G";
    *(size_t *)field = (size_t)size;
    return NULL;
}

static const char *parse_delay(struct bytes text, void *field)
{
    double seconds;
    if (!take_number(&text, &seconds) || (text.size && !bytes_is(text, "s")) ||
        !(seconds >= 0 && seconds <= 1e9))
        return "a number of seconds, like 30 or 0.5";
    *(int64_t *)field = (int64_t)(seconds * (double)SECOND);
    return NULL;
}

static const char *parse_timeout(struct bytes text, void *field)
{
    return parse_delay(text, field) || !*(int64_t *)field ? "a number of seconds above 0" : NULL;
}

static const char *parse_isa(struct bytes text, void *field)
{
    for (const struct isa *isa = isas; isa->name; isa++) {
        if (bytes_is(text, isa->name) && isa->runs_here()) {
            *(const struct isa **)field = isa;
            return NULL;
        }
    }
    return "one that this CPU has; --version lists them";
}

static const char *parse_log_level(struct bytes text, void *field)
{
    static const struct {
        const char *name;
        enum log_level lowest;
    } levels[] = {{"debug", LOG_DEBUG},
                  {"info", LOG_REQUEST},
                  {"warn", LOG_INFO},
                  {"warning", LOG_INFO},
                  {"error", LOG_ERROR}};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (bytes_is(text, levels[i].name)) {
            *(enum log_level *)field = levels[i].lowest;
            return NULL;
        }
    }
    return "debug, info, warn or error";
}

#define FIELD(name) offsetof(struct options, name)

static const struct setting {
    const char *name, *argument;
    parser *parse;
    size_t field;
    const char *fallback, *help;
} settings[] = {
    {"listen", "ADDRESS:PORT", parse_path, FIELD(listen), "127.0.0.1:8080",
     "IPv4, or IPv6 in brackets; port 0 picks a free one. Or unix:PATH"},
    {"threads", "N", parse_count, FIELD(threads), NULL,
     "threads of the engine (default: the CPUs that we may use)"},
    {"isa", "NAME", parse_isa, FIELD(isa), NULL,
     "scalar, avx2, avx512 or neon (default: the best)"},
    {"max-body", "SIZE", parse_size, FIELD(max_body), "1G", "one request's body, uncompressed"},
    {"max-memory", "SIZE", parse_size, FIELD(max_memory), NULL,
     "all requests and profiles together (default: half of our memory, at most 4G)"},
    {"max-connections", "N", parse_count, FIELD(max_connections), "1024", "open connections"},
    {"request-timeout", "SECONDS", parse_timeout, FIELD(request_timeout), "120",
     "from a request's first byte to its reply's last"},
    {"drain-delay", "SECONDS", parse_delay, FIELD(drain_delay), "0",
     "how long to go on accepting after SIGTERM"},
    {"drain-timeout", "SECONDS", parse_delay, FIELD(drain_timeout), "25",
     "how long requests in flight then get to finish"},
    {"profiles", "FOLDER", parse_path, FIELD(profiles), NULL, "load each NAME.json as a profile"},
    {"token-file", "FILE", parse_path, FIELD(token_file), NULL,
     "require a bearer token; one a line"},
    {"metrics-token-file", "FILE", parse_path, FIELD(metrics_token_file), NULL,
     "bearer tokens that open /metrics and nothing else"},
    {"tls-cert", "FILE", parse_path, FIELD(tls_cert), NULL,
     "serve HTTPS with this PEM certificate chain"},
    {"tls-key", "FILE", parse_path, FIELD(tls_key), NULL, "the PEM key of that certificate"},
    {"log-level", "LEVEL", parse_log_level, FIELD(log_level), "info",
     "debug, info, warn (no line per request) or error"},
};
enum { SETTINGS = COUNT_OF(settings), HELP = SETTINGS, SHOW_VERSION };

static void print_help(void)
{
    fputs(service_help_start, stdout);
    for (const struct setting *s = settings; s < settings + SETTINGS; s++) {
        printf("  --%s %s\n        %s", s->name, s->argument, s->help);
        printf(s->fallback ? " (default: %s)\n" : "\n", s->fallback);
    }
    fputs(service_help_end, stdout);
}

static void print_version(void)
{
    printf("quantd %s\ninstruction sets:", PACKAGE_VERSION);
    for (const struct isa *isa = isas; isa->name; isa++)
        if (isa->runs_here())
            printf(" %s", isa->name);
    puts("");
}

static void apply(struct options *options, const struct setting *setting, const char *text,
                  const char *dashes, const char *source)
{
    const char *wanted =
        setting->parse(bytes_trim(bytes_of(text)), (char *)options + setting->field);
    if (wanted) {
        fprintf(stderr, "quantd: %s%s is '%s'; it must be %s\n", dashes, source, text, wanted);
        exit(2);
    }
}

static void apply_default(struct options *options, const struct setting *setting)
{
    char variable[64];
    snprintf(variable, sizeof variable, "QUANTD_%s", setting->name);
    for (char *c = variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    const char *text =
        bytes_trim(bytes_of(getenv(variable))).size ? getenv(variable) : setting->fallback;
    if (text)
        apply(options, setting, text, "", variable);
}

_Noreturn void options_refuse(const char *command, const char *problem, const char *detail)
{
    if (*problem)
        fprintf(stderr, "quantd: %s%s\n", problem, detail);
    fprintf(stderr, "Try 'quantd %s%s--help'.\n", command, *command ? " " : "");
    exit(2);
}

static struct options settle(const char *const given[SETTINGS])
{
    struct machine machine = machine_measure("");
    struct options options = {.isa = isa_best(),
                              .threads = machine.cpus,
                              .max_memory = min_size(machine.memory / 2, (size_t)4 << 30)};
    for (size_t i = 0; i < SETTINGS; i++) {
        if (given[i])
            apply(&options, &settings[i], given[i], "--", settings[i].name);
        else
            apply_default(&options, &settings[i]);
    }
    return options;
}

struct options options_for_engine(const char *threads, const char *isa)
{
    const char *given[SETTINGS] = {0};
    for (size_t i = 0; i < SETTINGS; i++)
        given[i] = settings[i].field == FIELD(threads) ? threads
                   : settings[i].field == FIELD(isa)   ? isa
                                                       : NULL;
    return settle(given);
}

struct options options_read(int argc, char **argv)
{
    struct option table[SETTINGS + 3] = {
        [HELP] = {"help", no_argument, NULL, HELP},
        [SHOW_VERSION] = {"version", no_argument, NULL, SHOW_VERSION}};
    for (int i = 0; i < SETTINGS; i++)
        table[i] = (struct option){settings[i].name, required_argument, NULL, i};

    const char *given[SETTINGS] = {0};
    for (int found; (found = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        if (found == '?')
            options_refuse("", "", ""); /* getopt has said why */
        if (found >= SETTINGS) {
            (found == SHOW_VERSION ? print_version : print_help)();
            exit(0);
        }
        given[found] = optarg;
    }
    if (optind < argc)
        options_refuse("", "unexpected argument ", argv[optind]);

    struct options options = settle(given);
    if (!options.tls_cert != !options.tls_key)
        options_refuse("", "--tls-cert and --tls-key go together", "");
    return options;
}
