/* A thread that waits for Ctrl-C and its like, and shows the progress on a terminal. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

struct watch {
    atomic_bool stop;           /* a signal has come */
    atomic_size_t done, in_all; /* of the work, in any unit */
    bool logs_progress;         /* where stderr is no terminal, each tenth gets a line */
    int signal;                 /* that came, or 0; read it after the end */

    atomic_bool is_over;
    sigset_t signals;
    pthread_t thread;
};

/* Call this before any other thread starts, as threads inherit the signal mask. Zero the watch. */
bool watch_begin(struct watch *);
void watch_end(struct watch *);
/* Ends the process as the signal would have, so that a calling script stops too. */
void watch_pass_on(const struct watch *);
