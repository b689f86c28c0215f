/* A server on a Unix socket, as a sidecar has it. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/support/client.h"

#define QUANTD "${QUANTD:-./quantd}"

static pid_t serve_in(struct path folder)
{
    SCOPED_BLOB command = {0};
    blob_printf(&command, "exec " QUANTD " --listen unix:%s/socket 2>>%s/log", folder.text,
                folder.text);
    pid_t pid = spawn(2, command.data);
    EVENTUALLY(!shell("curl -sf --unix-socket %s/socket 'http://quantd" IDENTITY "' -d '[1, 2]' | "
                      "grep -qF '\"output\":[1,2]'",
                      folder.text));
    return pid;
}

Test(unix_socket, serves_its_owner_and_group_and_goes_with_the_server)
{
    SCOPED_FOLDER folder = temporary_folder();
    pid_t pid = serve_in(folder);
    cr_expect_eq(shell("test $(stat -c %%a %s/socket) = 660", folder.text), 0);
    cr_expect_eq(shell(SOURCE_DIR "/deploy/healthcheck.sh /proc/%d", pid), 0);
    kill(pid, SIGTERM);
    cr_expect_eq(exit_status(pid), 0);
    cr_expect_eq(shell("test ! -e %s/socket", folder.text), 0);
    cr_expect_eq(
        shell("grep -q listening %s/log && ! grep no_tokens %s/log", folder.text, folder.text), 0);
}

Test(unix_socket, replaces_a_stale_file_but_no_live_socket_and_no_other_file)
{
    SCOPED_FOLDER folder = temporary_folder();
    pid_t pid = serve_in(folder);
    cr_expect_eq(shell(QUANTD " --listen %s/socket 2>&1 | grep -q 'in use'", folder.text), 0);
    cr_expect_eq(shell(QUANTD " --listen %s/log 2>&1 | grep -q 'in use' && test -s %s/log",
                       folder.text, folder.text),
                 0);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    cr_expect_eq(shell("test -S %s/socket", folder.text), 0);
    pid = serve_in(folder);
    kill(pid, SIGTERM);
    cr_expect_eq(exit_status(pid), 0);
}

Test(unix_socket, leaves_a_file_that_has_taken_the_place_of_its_own)
{
    SCOPED_FOLDER folder = temporary_folder();
    pid_t first = serve_in(folder);
    shell("rm %s/socket", folder.text);
    pid_t second = serve_in(folder);
    kill(first, SIGTERM);
    cr_expect_eq(exit_status(first), 0);
    cr_expect_eq(shell("rm %s/socket && touch %s/socket", folder.text, folder.text), 0);
    kill(second, SIGTERM);
    cr_expect_eq(exit_status(second), 0);
    cr_expect_eq(shell("test -f %s/socket", folder.text), 0);
}
