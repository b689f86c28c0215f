/* What the log and the metrics tell, and what they keep to themselves. */
#include <math.h>
#include <unistd.h>

#include "tests/support/client.h"

#define LINES_TYPE "Content-Type: application/x-ndjson"

Test(telemetry, the_log_has_no_text_of_a_body_but_the_names_of_tensors)
{
    static const char *const cases[][3] = {
        {IDENTITY, "{\"error\": {\"message\": \"Incorrect key: SECRET\"}}"},
        {IDENTITY, "{\"detail\": [{\"input\": \"SECRET\"}]}"},
        {IDENTITY "&input_path=a&id_path=id", "{\"id\": \"SECRET\", \"error\": \"late\"}",
         LINES_TYPE},
        {IDENTITY "&input_path=a&id_path=id", "{\"id\": SECRET}", LINES_TYPE},
        {IDENTITY "&input_path=a", "{\"a\": [SECRET]}"},
        {IDENTITY, "SECRET,age\nSECRET,1\n"},
        {IDENTITY, "SECRET,age,weight\nJones,41,80.5\nBrown,35,62.0\n", RAW_TYPE},
        {IDENTITY, "{\"SECRET\": 1, \"input\": [1]}"},
        {IDENTITY, "[1, SECRET]"},
        {IDENTITY, "[\"SECRET !\"]"},
        {IDENTITY, "{\"input\": [1], \"mode\": \"SECRET\"}"},
        {IDENTITY, "{\"input\": [1], \"profile\": \"SECRET\"}"},
        {IDENTITY, "{\"input\": [1], \"name\": [\"SECRET\", 1]}"},
    };
    SCOPED_DAEMON daemon = daemon_start("--log-level info");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_RESPONSE reply = fetch(
            &daemon, (struct fetch){cases[i][0], bytes_of(cases[i][1]), .headers = {cases[i][2]}});
        cr_expect(reply.status >= 400 && strstr(reply.body.data, "SECRET"), "%s", reply.body.data);
    }
    SCOPED_BLOB file = safetensors_file(
        "{\"a\\u009b\\u202e\\u007f\":{\"dtype\":\"SECRET\",\"shape\":[0],\"data_offsets\":[0,0]}}",
        bytes_of(""));
    cr_expect_eq(status_of(&daemon, (struct fetch){IDENTITY, .body = blob_bytes(file)}), 400);
    cr_expect_eq(
        status_of(&daemon, (struct fetch){IDENTITY "&profile=typo", .body = bytes_of("[1]")}), 404);
    EVENTUALLY(daemon_log_count(&daemon, "\"error\":") == COUNT_OF(cases) + 2);
    cr_expect_eq(daemon_log_count(&daemon, "SECRET"), 0);
    cr_expect_eq(daemon_log_count(&daemon, "tensor 'a\\u009b\\u202e\\u007f' has"), 1);
    cr_expect_eq(daemon_log_count(&daemon, "there is no profile 'typo'"), 1);
}

Test(telemetry, a_request_line_that_is_too_long_is_logged_and_counted)
{
    SCOPED_DAEMON daemon = daemon_start("--log-level info");
    SCOPED_BLOB line = {0};
    blob_printf(&line, "POST " IDENTITY "&name=%070000d", 0);
    int socket = dial(&daemon, "");
    send_bytes(socket, blob_bytes(line));
    EVENTUALLY(daemon_log_count(&daemon, "\"end\":\"head_too_long\""));
    close(socket);
    cr_expect_eq(metric(&daemon, "quantd_requests_total{route=\"other\",status=\"499\"}"), 1);
}

#define ALIGNMENT "quantd_profile_input_alignment{profile=\"p\"}"
#define SQUARES "quantd_profile_squares_total{profile=\"p\"}"

static struct daemon start_with_profile(struct path folder)
{
    shell("echo '{\"T\": \"qint8\", \"min_range\": -1, \"max_range\": 1, \"input_mean\": [1, 0]}' "
          ">%s/p.json",
          folder.text);
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--log-level info --profiles %s", folder.text);
    return daemon_start(options.data);
}

/* Returns once the metrics have the request. */
static void send_rows(const struct daemon *daemon, const char *row, size_t count)
{
    SCOPED_BLOB body = {0};
    for (size_t i = 0; i < count; i++)
        blob_printf(&body, "%c%s", i ? ',' : '[', row);
    blob_printf(&body, "]");
    size_t before = daemon_log_count(daemon, "\"profile\":");
    cr_assert_eq(
        status_of(daemon, (struct fetch){"/v1/quantize?profile=p", .body = blob_bytes(body)}), 200);
    EVENTUALLY(daemon_log_count(daemon, "\"profile\":") > before);
}

Test(telemetry, rows_of_another_width_count_as_not_aligned)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_with_profile(folder);
    send_rows(&daemon, "[1,0,0]", 200);
    cr_expect_eq(metric(&daemon, ALIGNMENT), 0);
    send_rows(&daemon, "1,0", 500); /* a flat batch of the right width */
    cr_expect_gt(metric(&daemon, ALIGNMENT), 0.99);
    send_rows(&daemon, "[1,0,0]", 200);
    cr_expect_float_eq(metric(&daemon, ALIGNMENT), exp(-2), 0.01);
}

Test(telemetry, one_huge_value_freezes_no_metric)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_DAEMON daemon = start_with_profile(folder);
    for (int round = 0; round < 2; round++) {
        send_rows(&daemon, "[-1e38,0]", 1);
        double before = metric(&daemon, SQUARES);
        send_rows(&daemon, "[1,0]", 200);
        cr_expect_float_eq(metric(&daemon, SQUARES) - before, 200, 1e-6);
        cr_expect_gt(metric(&daemon, ALIGNMENT), 0.99);
    }
    cr_expect_lt(metric(&daemon, SQUARES), 1.25 * 400);
}

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"

Test(telemetry, the_log_has_a_valid_trace_and_bounded_forwarding)
{
    static const char *const headers[] = {
        "traceparent: 00-" TRACE "-" SPAN "-01",
        "TraceParent: 01-" TRACE "-" SPAN "-00-later",
        "traceparent: 00-" TRACE "-" SPAN "-01-later",
        "traceparent: ff-" TRACE "-" SPAN "-01",
        "traceparent: 00-" TRACE "-0000000000000000-01",
        "traceparent: 00-" TRACE "-00F067AA0BA902B7-01",
        "traceparent: 00-" TRACE "-" SPAN,
        "traceparent: \"}",
    };
    SCOPED_DAEMON daemon = daemon_start("--log-level info");
    SCOPED_BLOB hops = {0};
    blob_printf(&hops, "X-Forwarded-For: \"\\\x1b\xff%05000d", 0);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        cr_expect_eq(
            status_of(&daemon, (struct fetch){IDENTITY, bytes_of("[1]"),
                                              .headers = {headers[i], "X-Forwarded-For: 192.0.2.7",
                                                          hops.data}}),
            200);
    EVENTUALLY(daemon_log_count(&daemon, "\"forwarded_for\":\"192.0.2.7, ????000") ==
               COUNT_OF(headers));
    cr_expect_eq(daemon_log_count(&daemon, "\"trace_id\":\"" TRACE "\",\"span_id\":\"" SPAN "\""),
                 2);
    cr_expect_eq(daemon_log_count(&daemon, "trace_id"), 2);
    cr_expect_eq(daemon_log_count(&daemon, "\"client\":\"192"), 0);
}

#define BY_SEARCH "quantd_token_requests_total{token_name=\"se\\\"arch\"}"

Test(telemetry, a_comment_names_the_token_on_the_next_line)
{
    struct path tokens = temporary_file(
        "# name: gone\n# old\nplain\r\n#Name :  se\"arch \r\nfirst\n# name: se\"arch\nsecond\n");
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_BLOB options = {0};
    cr_assert_eq(shell("cp %s %s/tokens", tokens.text, folder.text), 0);
    blob_printf(&options, "--log-level info --token-file %s/tokens", folder.text);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    static const char *const headers[] = {"Authorization: Bearer first",
                                          "Authorization: Bearer second",
                                          "Authorization: Bearer plain"};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        cr_expect_eq(status_of(&daemon, (struct fetch){"/v1/info", .headers = {headers[i]}}), 200);
    cr_assert_eq(shell("sed -i 4,5d %s/tokens && kill -HUP %d", folder.text, daemon.pid), 0);
    EVENTUALLY(daemon_log_count(&daemon, "\"reloaded\"") &&
               daemon_log_count(&daemon, "token_line") == 3);
    cr_expect_eq(daemon_log_count(&daemon, "\"token_name\":\"se\\\"arch\""), 2);
    cr_expect_eq(daemon_log_count(&daemon, "token_name"), 2);
    SCOPED_RESPONSE page = fetch(&daemon, (struct fetch){"/metrics", .headers = {headers[2]}});
    cr_expect(strstr(page.body.data, BY_SEARCH " 2\n"), "%s", page.body.data);
}
