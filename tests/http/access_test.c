#include <unistd.h>

#include "tests/support/client.h"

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

Test(access, tls_carries_a_tensor)
{
    struct path certificate = temporary_file(""), key = temporary_file("");
    SCOPED_BLOB text = {0};
    blob_printf(
        &text,
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=quantd "
        "-addext subjectAltName=IP:127.0.0.1 -out %s -keyout %s 2>/dev/null",
        certificate.text, key.text);
    cr_assert_eq(exit_status(spawn(STDERR_FILENO, text.data)), 0, "openssl made no certificate");
    blob_free(&text);
    blob_printf(&text, "--tls-cert %s --tls-key %s", certificate.text, key.text);
    SCOPED_DAEMON daemon = daemon_start(text.data);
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
