#include "tests/support/daemon.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void pause_for(int milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
}

pid_t spawn(int stderr_to, const char *command)
{
    pid_t pid = fork();
    cr_assert_geq(pid, 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(stderr_to, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    return pid;
}

int exit_status(pid_t pid)
{
    int status = 0;
    EVENTUALLY(waitpid(pid, &status, WNOHANG) == pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool read_url(struct daemon *daemon, bool from_pipe)
{
    char text[4096] = "";
    ssize_t size = from_pipe ? read(daemon->log, text, sizeof text - 1)
                             : pread(daemon->log, text, sizeof text - 1, 0);
    const char *url = size > 0 ? strstr(text, "\"url\":\"") : NULL;
    cr_assert_null(strstr(text, "cannot_start"), "%s", text);
    if (!url || sscanf(url, "\"url\":\"%63[^\"]", daemon->url) != 1)
        return false;
    daemon->port = (int)strtol(strrchr(daemon->url, ':') + 1, NULL, 10);
    return true;
}

struct daemon daemon_start_with(const char *prelude, const char *options, bool logs_to_pipe)
{
    int ends[2];
    if (logs_to_pipe)
        cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    else
        ends[0] = ends[1] = memfd_create("log", MFD_CLOEXEC);
    SCOPED_BLOB command = {0};
    blob_printf(&command, "%s exec \"${QUANTD:-./quantd}\" --listen 127.0.0.1:0 %s", prelude,
                options);
    signal(SIGPIPE, SIG_IGN);
    struct daemon daemon = {.pid = spawn(ends[1], command.data), .log = ends[0]};
    EVENTUALLY(read_url(&daemon, logs_to_pipe));
    return daemon;
}

struct daemon daemon_start(const char *options)
{
    return daemon_start_with("", options, false);
}

void daemon_stop(struct daemon *daemon)
{
    kill(daemon->pid, SIGTERM);
    int status = exit_status(daemon->pid);
    SCOPED_BLOB log = daemon_log(daemon);
    const char *report = strstr(log.data, "Sanitizer");
    cr_expect_eq(status, 0, "exit status %d: %.4000s", status, report ? report : log.data);
    close(daemon->log);
}

struct blob daemon_log(const struct daemon *daemon)
{
    struct blob log = {0};
    char block[4096];
    blob_add(&log, "", 0);
    for (ssize_t size; (size = pread(daemon->log, block, sizeof block, (off_t)log.size)) > 0;)
        blob_add(&log, block, (size_t)size);
    return log;
}

size_t daemon_log_count(const struct daemon *daemon, const char *text)
{
    SCOPED_BLOB log = daemon_log(daemon);
    size_t count = 0;
    for (const char *found = log.data; (found = strstr(found, text)); found++)
        count++;
    return count;
}

static struct path proc_path(const struct daemon *daemon, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", daemon->pid, name);
    return path;
}

size_t daemon_status(const struct daemon *daemon, const char *field)
{
    SCOPED_BLOB status = read_file(proc_path(daemon, "status").text);
    return strtoul(strstr(status.data, field) + strlen(field), NULL, 10);
}

size_t daemon_descriptors(const struct daemon *daemon)
{
    DIR *folder = opendir(proc_path(daemon, "fd").text);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

bool daemon_has_sanitizer(const struct daemon *daemon)
{
    SCOPED_BLOB maps = read_file(proc_path(daemon, "maps").text);
    return strstr(maps.data, "libasan") || strstr(maps.data, "libtsan");
}

void expect_peak_memory(const struct daemon *daemon, size_t bound)
{
    if (daemon_has_sanitizer(daemon))
        return;
    size_t peak = daemon_status(daemon, "VmHWM:") << 10;
    cr_log_info("%s: a peak of %zu MiB, of %zu allowed", criterion_current_test->name, peak / MIB,
                bound / MIB);
    cr_expect_leq(peak, bound, "a peak of %zu MiB, over %zu", peak / MIB, bound / MIB);
}

struct path temporary_file(const char *text)
{
    int file = memfd_create("file", MFD_CLOEXEC);
    cr_assert_eq(write(file, text, strlen(text)), (ssize_t)strlen(text));
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", getpid(), file);
    return path;
}

struct path temporary_folder(void)
{
    struct path path = {"/tmp/quantd-test-XXXXXX"};
    cr_assert_not_null(mkdtemp(path.text));
    return path;
}

void remove_folder(struct path *folder)
{
    shell("rm -r %s", folder->text);
}

int shell(const char *format, ...)
{
    char command[2048];
    va_list arguments;
    va_start(arguments, format);
    cr_assert_lt(vsnprintf(command, sizeof command, format, arguments), (int)sizeof command);
    va_end(arguments);
    return exit_status(spawn(STDERR_FILENO, command));
}
