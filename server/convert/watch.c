#include "server/convert/watch.h"

#include <stdio.h>
#include <unistd.h>

#include "api/base/clock.h"

enum { WAKE = SIGUSR1 }; /* from anyone but watch_end(), it does nothing */

static void *keep_watch(void *argument)
{
    struct watch *watch = argument;
    bool has_shown = false;
    while (!watch->is_over) {
        int signal =
            sigtimedwait(&watch->signals, NULL, &(struct timespec){.tv_nsec = 100 * MILLISECOND});
        if (signal > 0 && signal != WAKE) {
            watch->signal = signal;
            watch->stop = true;
        }
        double done = (double)watch->bytes_done, all = (double)watch->bytes_in_all;
        if (all > 0 && isatty(STDERR_FILENO))
            has_shown = fprintf(stderr, "\r%3.0f%% of %.2f GB", 100 * done / all, all / 1e9) > 0;
    }
    if (has_shown)
        fputs("\r\033[K", stderr);
    return NULL;
}

bool watch_begin(struct watch *watch)
{
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    sigemptyset(&watch->signals);
    sigaddset(&watch->signals, SIGINT);
    sigaddset(&watch->signals, SIGTERM);
    sigaddset(&watch->signals, WAKE);
    if (hangup.sa_handler != SIG_IGN) /* as it is under nohup */
        sigaddset(&watch->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &watch->signals, NULL);
    /* These signals would end the process before the clean-up. Ignored, they make a write fail. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    return !pthread_create(&watch->thread, NULL, keep_watch, watch);
}

void watch_end(struct watch *watch)
{
    watch->is_over = true;
    pthread_kill(watch->thread, WAKE);
    pthread_join(watch->thread, NULL);
}

void watch_pass_on(const struct watch *watch)
{
    signal(watch->signal, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &watch->signals, NULL);
    raise(watch->signal);
}
