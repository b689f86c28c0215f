/* Starts the server, keeps its time, and stops it in stages; or runs a command. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/base/clock.h"
#include "api/base/file.h"
#include "server/convert/convert.h"
#include "server/help.h"
#include "server/server.h"

#define TICK (100 * MILLISECOND)
/* An idle connection's client may be sending at this moment; a reply then tells it to leave. */
#define IDLE_GRACE SECOND

/* Returns whether to stop. Signals are blocked and waited for, which also works as PID 1. */
static bool tick(struct server *server, const sigset_t *signals, bool drop_idle)
{
    int signal = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = TICK});
    if (signal == SIGHUP)
        config_reload(&server->config);
    server_tick(server, drop_idle);
    return signal == SIGTERM || signal == SIGINT;
}

static void drain(struct server *server, const sigset_t *signals)
{
    server->draining = true;
    log_message(server->log, LOG_INFO, "draining", "finishing the requests in flight");
    for (int64_t start = clock_now(); clock_now() - start < server->options.drain_delay;)
        tick(server, signals, false);

    server_stop_accepting(server);
    int64_t start = clock_now();
    do
        tick(server, signals, clock_now() - start >= IDLE_GRACE);
    while (server->connections.open && clock_now() - start < server->options.drain_timeout);
    if (server->connections.busy)
        log_message(server->log, LOG_WARN, "draining",
                    "--drain-timeout has passed; cutting %zu requests",
                    (size_t)server->connections.busy);
}

static int serve(int argc, char **argv)
{
    struct server server = {.options = options_read(argc, argv)};
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    server.log = log_open(server.options.log_level);
    if (!server.log) {
        perror("quantd");
        return EXIT_FAILURE;
    }

    struct error error = {0};
    if (server_start(&server, &error)) {
        while (!tick(&server, &signals, false))
            continue;
        drain(&server, &signals);
    }
    server_free(&server);
    if (error.code)
        log_message(server.log, LOG_ERROR, "cannot_start", "%s", error.message);
    else
        log_message(server.log, LOG_INFO, "stopped", "every connection is closed");
    log_close(server.log);
    return error.code ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Those commands are a program of their own, so that the service never links llama.cpp's library.
 */
static int start_measuring(char **argv)
{
    if (argv[2] && !strcmp(argv[2], "--help")) { /* also where the program is missing */
        print_command_help(argv[1]);
        return EXIT_SUCCESS;
    }
    struct file_path own = {""};
    if (readlink("/proc/self/exe", own.text, sizeof own.text - 1) > 0)
        execv(path_in(dirname(own.text), "quantd-measure").text, argv);
    fprintf(stderr,
            "quantd: %s needs the program quantd-measure beside quantd (%s). It uses llama.cpp's "
            "library; build both with deploy/build.sh --with-llama\n",
            argv[1], strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    /* With stderr closed, a socket or a shard would take its descriptor and get the messages. */
    while (fcntl(STDERR_FILENO, F_GETFD) < 0)
        if (open("/dev/null", O_RDWR) < 0)
            return EXIT_FAILURE;
    if (argc > 1 && !strcmp(argv[1], "convert"))
        return convert_main(argc, argv);
    if (argc > 1 && (!strcmp(argv[1], "measure") || !strcmp(argv[1], "compare")))
        return start_measuring(argv);
    return serve(argc, argv);
}
