#include "server/convert/watch.h"

#include <stdio.h>
#include <unistd.h>

#include "api/base/clock.h"

enum { WAKE = SIGUSR1 }; /* from anyone but watch_end(), it does nothing */

static void print_progress(double share, int64_t spent, const char *start, const char *end)
{
    double left = (double)spent / SECOND * (1 - share) / share;
    fprintf(stderr, "%s%3.0f%% done, about %.0f %s left%s", start, 100 * share,
            left < 100 ? left : left / 60, left < 100 ? "s" : "min", end);
}

static void *keep_watch(void *argument)
{
    struct watch *watch = argument;
    bool has_shown = false;
    int64_t start = clock_now();
    double logged = 0;
    while (!watch->is_over) {
        int signal =
            sigtimedwait(&watch->signals, NULL, &(struct timespec){.tv_nsec = 100 * MILLISECOND});
        if (signal > 0 && signal != WAKE) {
            watch->signal = signal;
            watch->stop = true;
        }
        double share = watch->in_all ? (double)watch->done / (double)watch->in_all : 0;
        if (share == 0) { /* a new stage has not begun */
            start = clock_now();
            logged = -0.09;
        } else if (isatty(STDERR_FILENO)) {
            print_progress(share, clock_now() - start, "\r", "\033[K");
            has_shown = true;
        } else if (watch->logs_progress && share >= logged + 0.1) {
            print_progress(logged = share, clock_now() - start, "", "\n");
        }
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
