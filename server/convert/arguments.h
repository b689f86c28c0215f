/* The command line of `quantd convert`. */
#pragma once

#include <stdio.h>

#include "api/params/params.h"
#include "server/convert/watch.h"
#include "server/options.h"

struct arguments {
    const char *source, *target;      /* a dry run may lack the second */
    const char *importance, *adapter; /* may be null */
    size_t size, part_bytes;          /* of --size and --split; or 0 */
    struct buffer metadata;           /* each KEY=VALUE has a NUL after it */
    bool is_dry;
    struct options options; /* of which it takes --threads and --isa */
};

/* Sets the parameters too. Exits after --help, and with a message and status 2 on a mistake. */
void arguments_read(struct arguments *, int argc, char **argv, struct params *);
/* Names come from files, and their control characters must not drive the terminal. */
void print_safely(struct bytes text, FILE *);
/* Prints an error, and the option that its parameter stands for. */
void print_error(const struct error *);
/* Says why a command failed, and returns the status. After a signal, it ends the process instead.
 */
int report_failure(const struct watch *, const struct error *, int status);
