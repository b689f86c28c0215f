/* The command line and its environment variables. */
#pragma once

#include "engine/kernels/kernels.h"
#include "server/log.h"

struct options {
    const char *listen, *profiles, *token_file, *metrics_token_file, *tls_cert, *tls_key;
    const struct isa *isa;
    size_t threads, max_body, max_memory, max_connections;
    int64_t request_timeout, drain_delay, drain_timeout; /* in clock_now()'s units */
    enum log_level log_level;
};

/* Exits after --help or --version, and with a message and status 2 on a mistake. */
struct options options_read(int argc, char **argv);
/* For a command: the defaults, with --threads and --isa unless they are null. It exits likewise. */
struct options options_for_engine(const char *threads, const char *isa);

/* Sets a size_t from a text such as 64M. Gives null, or else what the text must be. */
const char *parse_size(struct bytes text, void *field);

/* `command` is empty for the service, and so is `problem` if getopt has printed it. */
_Noreturn void options_refuse(const char *command, const char *problem, const char *detail);
