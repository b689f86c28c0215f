#include <signal.h>
#include <unistd.h>

#include "api/base/clock.h"
#include "server/file_watch.h"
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

#define KEPT "Authorization: Bearer kept"

static bool page_has(const struct daemon *daemon, const char *path, const char *part)
{
    SCOPED_RESPONSE page = fetch(daemon, (struct fetch){path, .headers = {KEPT}});
    return page.status == 200 && strstr(page.body.data, part);
}

Test(reload, a_file_with_no_token_opens_nothing)
{
    static const char *const changes[] = {"echo '# kept' >tokens", ": >tokens"};
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_in(folder);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        shell("cd %s; %s", folder.text, changes[i]);
        reload(&daemon);
        cr_expect_eq(status_with(&daemon, IDENTITY, KEPT), 401, "%s", changes[i]);
        cr_expect_eq(status_with(&daemon, IDENTITY, NULL), 401, "%s", changes[i]);
        cr_expect_gt(daemon_log_count(&daemon, "holds no token, so it opens nothing"), i);
        shell("echo kept >%s/tokens", folder.text);
        reload(&daemon);
        cr_expect_eq(status_with(&daemon, IDENTITY, KEPT), 200);
    }
}

Test(reload, a_bad_file_changes_nothing_and_holds_no_other_back)
{
    static const char *const faults[][3] = {
        {"echo { >kept.json", "profile kept.json", "profiles"},
        {"mkfifo pipe.json", "pipe.json: it is not a regular file", "profiles"},
        {"cp new0.json NEW0.json", "only in letter case", "profiles"},
        {"head -c 9 /dev/zero >tokens", "tokens: it is not UTF-8", "tokens"},
        {"rm tokens; mkfifo tokens", "tokens: it is not a regular file", "tokens"}};
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_in(folder);
    shell("echo kept >%s/tokens", folder.text);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        SCOPED_BLOB text = {0};
        shell("cd %s; echo " IDENTITY_PROFILE " >new%zu.json; %s", folder.text, i, faults[i][0]);
        kill(daemon.pid, SIGHUP);
        EVENTUALLY(daemon_log_count(&daemon, "\"reloaded\"") > i);
        cr_expect_gt(daemon_log_count(&daemon, faults[i][1]), 0, "%s", faults[i][1]);
        blob_printf(&text, "quantd_reload_failing{files=\"%s\"} 1\n", faults[i][2]);
        cr_expect(page_has(&daemon, "/metrics", text.data), "%s", text.data);
        text.size = 0;
        blob_printf(&text, "/v1/quantize?profile=new%zu", i);
        cr_expect_eq(status_with(&daemon, text.data, KEPT), 200);
        cr_expect_eq(status_with(&daemon, "/v1/quantize?profile=kept", KEPT), 200);
        cr_expect_eq(status_with(&daemon, IDENTITY, "Authorization: Bearer old"), 401);
    }
    cr_expect(page_has(&daemon, "/metrics", "\nquantd_reload_failures_total 5\n"));
    cr_expect(page_has(&daemon, "/metrics", "\nquantd_last_reload_failed 1\n"));
    shell("cd %s; rm *.json tokens; echo kept >tokens", folder.text);
    EVENTUALLY(page_has(&daemon, "/metrics", "\nquantd_last_reload_failed 0\n"));
    EVENTUALLY(status_with(&daemon, "/v1/quantize?profile=kept", KEPT) == 404);
}

/* The kubelet writes a new hidden folder, and then swaps the one link that all files go through. */
static void publish(struct path folder, int version, const char *profile, const char *tokens)
{
    cr_assert_eq(shell("cd %s; mkdir ..v%d; echo %s >..v%d/kept.json; printf '%s' >..v%d/tokens; "
                       "ln -s ..v%d ..new; mv -T ..new ..data; rm -rf ..v%d; "
                       "[ -L tokens ] || ln -s ..data/kept.json ..data/tokens .",
                       folder.text, version, profile, version, tokens, version, version,
                       version - 1),
                 0);
}

Test(reload, a_swapped_link_is_taken_up_without_a_signal_or_a_failed_request)
{
    SCOPED_FOLDER folder = temporary_folder();
    publish(folder, 1, IDENTITY_PROFILE, "kept\\nold");
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--log-level warn --profiles %s --token-file %s/tokens", folder.text,
                folder.text);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    struct crowd crowd = {&daemon, "/v1/quantize?profile=kept", .authorization = KEPT};
    crowd_start(&crowd);
    publish(folder, 2, "'{\"T\": \"quint8\", \"mode\": \"AFFINE\", \"scale\": 1}'", "new\\nkept");
    EVENTUALLY(status_with(&daemon, IDENTITY, "Authorization: Bearer new") == 200);
    EVENTUALLY(daemon_log_count(&daemon, "\"reloaded\""));
    EVENTUALLY(page_has(&daemon, "/v1/profiles/kept", "AFFINE"));
    crowd_await(&crowd, 50);
    crowd.dismissed = true;
    crowd_join(&crowd);
    cr_expect_eq(status_with(&daemon, IDENTITY, "Authorization: Bearer old"), 401);
}

/* This sets the watch's own times back, so that the test waits for nothing. */
Test(reload, a_file_is_due_only_once_it_has_stood_unchanged)
{
    struct path file = temporary_file("token-pre");
    const char *const paths[] = {file.text, NULL};
    struct file_watch watch = {0};
    cr_assert(file_watch_is_due(&watch, paths, AT_START));
    for (int change = 0; change < 3; change++) {
        watch.seen_since -= 3600 * SECOND;
        shell("printf x >>%s", file.text);
        cr_expect_not(file_watch_is_due(&watch, paths, ON_POLL));
    }
    watch.seen_since -= 2 * SECOND;
    cr_expect(file_watch_is_due(&watch, paths, ON_POLL));
    cr_expect_not(file_watch_changed_during_read(&watch, paths, ON_POLL));
    cr_expect_not(file_watch_is_due(&watch, paths, ON_POLL));
    shell("printf x >>%s", file.text);
    cr_expect(file_watch_changed_during_read(&watch, paths, ON_POLL));
}

/* Sends a head, and waits until the server asks for the body. */
static int begin_request(const struct daemon *daemon, const char *query)
{
    SCOPED_BLOB head = {0};
    blob_printf(&head,
                "POST /v1/quantize?%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer old\r\n"
                "Connection: close\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\n",
                query);
    int client = dial(daemon, head.data);
    char consent[12];
    cr_assert_eq(read(client, consent, sizeof consent), sizeof consent);
    return client;
}

static double profile_bytes(const struct daemon *daemon)
{
    SCOPED_RESPONSE page = fetch(daemon, (struct fetch){"/metrics", .headers = {KEPT}});
    const char *sample = strstr(page.body.data, "\nquantd_memory_profiles_bytes ");
    cr_assert_not_null(sample);
    return strtod(strchr(sample, ' '), NULL);
}

Test(reload, a_request_in_flight_keeps_its_own_profile_and_no_other)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_in(folder);
    double of_one = profile_bytes(&daemon);
    shell("cd %s; for i in $(seq 20); do cp kept.json other$i.json; done", folder.text);
    reload(&daemon);
    cr_expect_gt(profile_bytes(&daemon), 20 * of_one);
    int client = begin_request(&daemon, "profile=kept");
    shell("cd %s; rm *.json; echo kept >tokens", folder.text);
    reload(&daemon);
    cr_expect_eq(profile_bytes(&daemon), of_one);
    send_bytes(client, bytes_of("[7]"));
    SCOPED_BLOB reply = read_to_end(client);
    cr_expect_not_null(strstr(reply.data, "{\"output\":[7],"), "%s", reply.data);
    EVENTUALLY(profile_bytes(&daemon) == 0);
}

Test(reload, the_log_and_the_metrics_say_which_profile_and_token_are_in_use)
{
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--profiles " SOURCE_DIR "/tests/stored/0.2.0/profiles --token-file %s",
                temporary_file("# ours\nfirst\nkept\n").text);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    SCOPED_BLOB saved = read_file(SOURCE_DIR "/tests/stored/0.2.0/by-profile.json");
    const char *digest = strstr(saved.data, "\"profile_digest\":") + strlen("\"profile_digest\":");
    SCOPED_BLOB wanted = {0};
    blob_printf(&wanted, "quantd_profile_info{profile=\"search\",digest=%.18s} 1\n", digest);
    cr_expect(page_has(&daemon, "/metrics", wanted.data), "%s", wanted.data);
    SCOPED_RESPONSE list = fetch(&daemon, (struct fetch){"/v1/profiles", .headers = {KEPT}});
    wanted.size = 0;
    blob_printf(&wanted, "\"digests\":{\"search\":%.18s}", digest);
    cr_expect_not_null(strstr(list.body.data, wanted.data), "%s", list.body.data);
    status_with(&daemon, "/v1/quantize?profile=SEARCH", KEPT);
    EVENTUALLY(daemon_log_count(&daemon, "\"profile\":\"search\"") == 1);
    EVENTUALLY(daemon_log_count(&daemon, "\"token_line\":3,") == 3);
    cr_expect_eq(daemon_log_count(&daemon, "\"client\":\"127.0.0.1:"), 3);
    cr_expect_eq(daemon_log_count(&daemon, "kept"), 0);
}
