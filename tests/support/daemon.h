/* The real binary ($QUANTD, else ./quantd), on a loopback port of the system's choice. */
#pragma once

#include <criterion/criterion.h>
#include <sys/types.h>

#include "tests/support/blob.h"

#define MIB ((size_t)1 << 20)

struct daemon {
    pid_t pid;
    int port;
    int log; /* a file, or a pipe that nobody reads after the first lines */
    char url[64];
};

/* Runs a shell command with stderr on a descriptor. It dies with the test. */
pid_t spawn(int stderr_to, const char *command);
/* The exit status of a process, which must exit. */
int exit_status(pid_t);

/* `prelude` is shell text before the command, such as a variable or a ulimit. */
struct daemon daemon_start_with(const char *prelude, const char *options, bool logs_to_pipe);
struct daemon daemon_start(const char *options);
/* Expects exit status 0, which also says that no sanitizer has complained. */
void daemon_stop(struct daemon *);
#define SCOPED_DAEMON __attribute__((cleanup(daemon_stop))) struct daemon

struct blob daemon_log(const struct daemon *);
size_t daemon_log_count(const struct daemon *, const char *text);
/* A figure from /proc/PID/status, such as "Threads:". */
size_t daemon_status(const struct daemon *, const char *field);
size_t daemon_descriptors(const struct daemon *);
bool daemon_has_sanitizer(const struct daemon *);
/* Holds peak resident memory to a bound, unless a sanitizer's own memory hides it. */
void expect_peak_memory(const struct daemon *, size_t bound);

/* A file with this text, which lasts as long as the test. */
struct path {
    char text[48];
};
struct path temporary_file(const char *text);

/* A new folder, which goes with its contents at the end of the scope. */
struct path temporary_folder(void);
void remove_folder(struct path *);
#define SCOPED_FOLDER __attribute__((cleanup(remove_folder))) struct path

/* Runs a shell command to its end, and returns its exit status. */
int shell(const char *format, ...) PRINTF_LIKE(1, 2);

void pause_for(int milliseconds);
/* Waits for a condition, for far longer than a busy machine needs. */
#define EVENTUALLY(condition)                           \
    do {                                                \
        int tries_left = 1500;                          \
        while (!(condition) && --tries_left)            \
            pause_for(20);                              \
        cr_assert(tries_left, "never: %s", #condition); \
    } while (0)
