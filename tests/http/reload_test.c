#include <signal.h>
#include <unistd.h>

#include "tests/support/crowd.h"

#define IDENTITY_PROFILE "'{\"T\": \"quint8\", \"min_range\": 0, \"max_range\": 255}'"

static struct daemon start_in(struct path folder)
{
    cr_assert_eq(shell("cd %s; echo " IDENTITY_PROFILE " >kept.json; printf 'kept\\nold' >tokens",
                       folder.text),
                 0);
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--log-level warn --profiles %s --token-file %s/tokens", folder.text,
                folder.text);
    return daemon_start(options.data);
}

static void reload(const struct daemon *daemon)
{
    size_t before = daemon_log_count(daemon, "reload");
    kill(daemon->pid, SIGHUP);
    EVENTUALLY(daemon_log_count(daemon, "reload") > before);
}

static long status_with(const struct daemon *daemon, const char *path, const char *authorization)
{
    return status_of(daemon, (struct fetch){path, bytes_of("[1]"), .headers = {authorization}});
}

Test(reload, under_load_no_request_fails)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_in(folder);
    struct crowd crowd = {&daemon, "/v1/quantize?profile=kept",
                          .authorization = "Authorization: Bearer kept"};
    crowd_start(&crowd);
    for (int i = 0; i < 20; i++) {
        shell("cd %s; cp kept.json new%d.json; printf 'kept\\nnew' >tokens", folder.text, i);
        reload(&daemon);
        crowd_await(&crowd, 50);
    }
    crowd.dismissed = true;
    crowd_join(&crowd);
    cr_expect_eq(status_with(&daemon, "/v1/quantize?profile=new19", "Authorization: Bearer new"),
                 200);
    cr_expect_eq(status_with(&daemon, IDENTITY, "Authorization: Bearer old"), 401);
}

Test(reload, a_bad_file_leaves_all_as_it_was)
{
    static const char *const faults[][2] = {
        {"echo { >bad.json", "bad.json"},
        {"rm bad.json; mkfifo pipe.json", "pipe.json: it is not a regular file"},
        {"rm pipe.json; : >tokens", "tokens: it is empty"},
        {"rm tokens; mkfifo tokens", "tokens: it is not a regular file"}};
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_in(folder);
    shell("cd %s; cp kept.json new.json; echo new >tokens", folder.text);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        shell("cd %s; %s", folder.text, faults[i][0]);
        reload(&daemon);
        cr_expect_eq(daemon_log_count(&daemon, faults[i][1]), 1, "%s", faults[i][1]);
        cr_expect_eq(status_with(&daemon, "/v1/quantize?profile=new", "Authorization: Bearer old"),
                     404);
    }
    SCOPED_RESPONSE page =
        fetch(&daemon, (struct fetch){"/metrics", .headers = {"Authorization: Bearer old"}});
    cr_expect(strstr(page.body.data, "\nquantd_reload_failures_total 4\n") &&
              strstr(page.body.data, "\nquantd_last_reload_failed 1\n"));
}

Test(reload, a_request_in_flight_keeps_its_profile)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_in(folder);
    int client =
        dial(&daemon, "POST /v1/quantize HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer old\r\n"
                      "Connection: close\r\nExpect: 100-continue\r\nContent-Length: 30\r\n\r\n");
    char consent[12];
    cr_assert_eq(read(client, consent, sizeof consent), sizeof consent);
    shell("cd %s; rm kept.json; echo new >tokens", folder.text);
    reload(&daemon);
    send_bytes(client, bytes_of("{\"profile\":\"kept\",\"input\":[7]}"));
    SCOPED_BLOB reply = read_to_end(client);
    cr_expect_not_null(strstr(reply.data, "{\"output\":[7],"), "%s", reply.data);
}
