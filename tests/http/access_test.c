#include <signal.h>
#include <unistd.h>

#include "tests/support/client.h"
#include "tests/support/expect.h"
#include "tests/support/model.h"

Test(access, only_a_whole_token_gets_in)
{
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--log-level debug --max-connections 1 --token-file %s",
                temporary_file(UTF8_BOM "s3cret-one\r\n\r\n# old\r\n s3cret-two ").text);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    int stranger =
        dial(&daemon, "POST " IDENTITY
                      " HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n"); /* takes no place */

    pause_for(200);
    static const struct {
        const char *header;
        long status;
    } cases[] = {
        {"Authorization: Bearer s3cret-one", 200},
        {"authorization: bearer  s3cret-two ", 200},
        {"Authorization: Bearer s3cret-on", 401},
        {"Authorization: Bearer s3cret-one1", 401},
        {"Authorization: Bearer S3CRET-ONE", 401},
        {"Authorization: Bearer ", 401},
        {"Authorization: Bearer # old", 401},
        {"Authorization: s3cret-one", 401},
        {"Authorization;", 401},
        {NULL, 401},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(status_of(&daemon, (struct fetch){IDENTITY, bytes_of("[1]"),
                                                       .headers = {cases[i].header}}),
                     cases[i].status, "case %zu", i);
    static const char *const paths[] = {
        "/",        "/healthz",       "/readyz", "/metrics", "/openapi.json",
        "/v1/info", "/v1/profiles/x", "/nothing"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        cr_expect_eq(status_of(&daemon, (struct fetch){.path = paths[i]}), i < 3 ? 200 : 401, "%s",
                     paths[i]);
    EVENTUALLY(daemon_log_count(&daemon, "\"event\":\"request\"") ==
               COUNT_OF(cases) + COUNT_OF(paths));
    cr_expect_eq(daemon_log_count(&daemon, "s3cret"), 0);
    close(stranger);
}

static void make_certificate(struct path certificate, struct path key)
{
    cr_assert_eq(
        shell(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=quantd "
            "-addext subjectAltName=IP:127.0.0.1 -out %s -keyout %s 2>/dev/null",
            certificate.text, key.text),
        0, "openssl made no certificate");
}

static struct daemon start_with_tls(struct path certificate, struct path key)
{
    SCOPED_BLOB options = {0};
    make_certificate(certificate, key);
    blob_printf(&options, "--tls-cert %s --tls-key %s", certificate.text, key.text);
    return daemon_start(options.data);
}

Test(access, tls_is_1_2_or_later_and_a_reload_brings_a_new_certificate)
{
    struct path certificate = temporary_file(""), key = temporary_file("");
    SCOPED_DAEMON daemon = start_with_tls(certificate, key);
    for (int minor = 1; minor <= 2; minor++)
        cr_expect_eq(!shell("openssl s_client -connect 127.0.0.1:%d -tls1_%d -cipher "
                            "DEFAULT@SECLEVEL=0 </dev/null >/dev/null 2>&1",
                            daemon.port, minor),
                     minor == 2);
    struct fetch probe = {"/healthz", .certificate = certificate.text};
    make_certificate(certificate, key);
    cr_expect_eq(status_of(&daemon, probe), 0);
    kill(daemon.pid, SIGHUP);
    EVENTUALLY(status_of(&daemon, probe) == 200);
}

Test(access, listening_beyond_loopback_without_tokens_is_warned_of)
{
    SCOPED_DAEMON local = daemon_start("");
    SCOPED_DAEMON exposed = daemon_start_with("QUANTD_TOKEN_FILE=", "--listen 0.0.0.0:0", false);
    cr_expect(!daemon_log_count(&local, "no_tokens") &&
              daemon_log_count(&exposed, "no_tokens") == 1);
}

Test(access, the_health_check_follows_the_options)
{
    SCOPED_DAEMON first =
        daemon_start("--listen 127.0.0.20:0"); /* holds a port that others then avoid */
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--listen=127.0.0.21:%d", first.port);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    cr_expect_eq(shell("QUANTD_LISTEN=127.0.0.22:%d bash " SOURCE_DIR
                       "/deploy/healthcheck.sh /proc/%d",
                       first.port, daemon.pid),
                 0);
}

Test(access, tls_carries_a_tensor)
{
    struct path certificate = temporary_file("");
    SCOPED_DAEMON daemon = start_with_tls(certificate, temporary_file(""));
    cr_expect_not_null(strstr(daemon.url, "https://"));
    SCOPED_BLOB floats = ramp(MIB);
    SCOPED_BLOB long_line = {0};
    blob_printf(&long_line, IDENTITY "&ensure_minimum_range=%016300d", 0);
    SCOPED_RESPONSE response =
        fetch(&daemon,
              (struct fetch){
                  long_line.data, blob_bytes(floats), {RAW_TYPE}, .certificate = certificate.text});
    cr_expect(is_ramp(blob_bytes(response.body), MIB));
    cr_expect_eq(status_of(&daemon, (struct fetch){.path = "/healthz"}), 0,
                 "the certificate is not ours");
}

Test(access, a_shard_of_30000_matrices_comes_back_whole_with_and_without_tls)
{
    struct path certificate = temporary_file("");
    SCOPED_DAEMON secure = start_with_tls(certificate, temporary_file(""));
    SCOPED_DAEMON plain = daemon_start("");
    SCOPED_BLOB shard = shard_of_many(30000, "mlp.down_proj");
    SCOPED_ANSWER wanted =
        succeed((struct call){"quantize_checkpoint?scheme=W4A16", .body = blob_bytes(shard)});
    SCOPED_SHARD opened;
    shard_open(&opened, wanted.body);
    cr_assert_eq(opened.header.index.count, 90000);
    for (int has_tls = 0; has_tls < 2; has_tls++) {
        SCOPED_RESPONSE response =
            fetch(has_tls ? &secure : &plain,
                  (struct fetch){"/v1/quantize_checkpoint?scheme=W4A16", blob_bytes(shard),
                                 .certificate = certificate.text});
        cr_expect(same_bytes(blob_bytes(response.body), blob_bytes(wanted.body)));
    }
}

/* The head and the reply's headers share the connection's pool, which these heads all but fill. */
Test(access, no_length_of_head_ends_the_server)
{
    SCOPED_DAEMON daemon = daemon_start("--log-level warn");
    SCOPED_BLOB floats = ramp(MIB / 2);
    for (int length = 63000; length < 65600; length += 16) {
        SCOPED_BLOB padding = {0};
        blob_printf(&padding, "X-Padding: %0*d", length, 0);
        status_of(&daemon, (struct fetch){IDENTITY "&format=safetensors", blob_bytes(floats),
                                          .headers = {RAW_TYPE, padding.data}});
    }
    cr_expect_eq(status_of(&daemon, (struct fetch){.path = "/healthz"}), 200);
}

Test(access, a_metrics_token_opens_the_metrics_and_nothing_else)
{
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--metrics-token-file %s", temporary_file("scraper").text);
    SCOPED_DAEMON open = daemon_start(options.data);
    blob_printf(&options, " --token-file %s", temporary_file("client").text);
    SCOPED_DAEMON guarded = daemon_start(options.data);
    static const struct {
        const char *path, *header;
        long if_open, if_guarded;
    } cases[] = {{"/metrics", "Authorization: Bearer scraper", 200, 200},
                 {"/metrics", "Authorization: Bearer client", 401, 200},
                 {"/metrics", NULL, 401, 401},
                 {"/v1/profiles", "Authorization: Bearer scraper", 200, 401},
                 {"/v1/quantize", "Authorization: Bearer scraper", 405, 401}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fetch request = {cases[i].path, .headers = {cases[i].header}};
        cr_expect_eq(status_of(&open, request), cases[i].if_open, "case %zu", i);
        cr_expect_eq(status_of(&guarded, request), cases[i].if_guarded, "case %zu", i);
    }
}

Test(access, a_changed_certificate_is_taken_up_without_a_signal)
{
    struct path certificate = temporary_file(""), key = temporary_file("");
    SCOPED_DAEMON daemon = start_with_tls(certificate, key);
    make_certificate(certificate, key);
    EVENTUALLY(status_of(&daemon, (struct fetch){"/healthz", .certificate = certificate.text}) ==
               200);
}
