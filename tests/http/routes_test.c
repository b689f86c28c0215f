#include <cjson/cJSON.h>
#include <unistd.h>

#include "tests/support/client.h"

#define EXAMPLE "{\"input\": [-10, 0, 9], \"T\": \"qint8\", \"mode\": \"SCALED\"}"

static void expect_reply(const struct daemon *daemon, struct fetch request, long status,
                         const char *part)
{
    SCOPED_RESPONSE response = fetch(daemon, request);
    cr_expect(response.status == status &&
                  (strstr(response.head.data, part) || strstr(response.body.data, part)),
              "%.80s: no %s in %s%.200s", request.path, part, response.head.data,
              response.body.data);
    cr_expect_not_null(strstr(response.head.data, "X-Request-Id: "));
}

static void expect_raw_reply(const struct daemon *daemon, const char *request, const char *start)
{
    SCOPED_BLOB reply = read_to_end(dial(daemon, request));
    cr_expect_eq(strncmp(reply.data, start, strlen(start)), 0, "%.100s gave %.100s", request,
                 reply.data);
}

Test(routes, each_answers_its_own_method)
{
    SCOPED_DAEMON daemon = daemon_start_with(
        "QUANTD_MAX_BODY=2k QUANTD_THREADS=9",
        "--threads 3 --isa Scalar --profiles " SOURCE_DIR "/tests/stored/0.1.0/profiles", false);
    expect_reply(&daemon, (struct fetch){"/v1/quantize", .body = bytes_of(EXAMPLE)}, 200,
                 "{\"output\":[-128,0,115],\"output_min\":-10,\"output_max\":9.921875,");
    expect_reply(&daemon, (struct fetch){.path = "/v1/info"}, 200,
                 "\"isa\":\"scalar\",\"threads\":3,\"limits\":{\"max_body\":2048,");
    expect_reply(&daemon, (struct fetch){.path = "/healthz"}, 200, "ok");
    expect_reply(&daemon, (struct fetch){.path = "/readyz/?x"}, 200, "ok");
    expect_reply(&daemon, (struct fetch){.path = "/"}, 200,
                 "Content-Security-Policy: default-src 'none'");
    expect_reply(&daemon, (struct fetch){.path = "/v1/profiles"}, 200,
                 "{\"profiles\":[\"steps\"],\"digests\":{\"steps\":\"");
    expect_reply(&daemon, (struct fetch){.path = "/v1/profiles/steps"}, 200, "\"axis\":-1");
    expect_reply(&daemon, (struct fetch){.path = "/v1/profiles/..%2f"}, 404, "not_found");
    expect_reply(&daemon, (struct fetch){.path = "/v1/quantizer"}, 404, "not_found");
    expect_reply(&daemon, (struct fetch){.path = "/v1/profiles/st%65ps"}, 200, "\"axis\":-1");
    expect_reply(&daemon, (struct fetch){.path = "/v1/profiles/steps%00x"}, 404, "steps%00x");
    expect_reply(&daemon, (struct fetch){.path = "/v1/quantize"}, 405, "Allow: POST");
    expect_reply(&daemon, (struct fetch){"/healthz", .body = bytes_of("x")}, 405, "Allow: GET");
    EVENTUALLY(metric(&daemon, "quantd_requests_total{route=\"other\",status=\"404\"}") == 1);
    EVENTUALLY(metric(&daemon, "quantd_values_total{route=\"/v1/quantize\"}") == 3);
    EVENTUALLY(metric(&daemon, "quantd_request_duration_seconds_count{route=\"/v1/quantize\"}") ==
               2);
}

Test(routes, a_16_kib_line_of_repeated_keys_fits)
{
    SCOPED_DAEMON daemon = daemon_start("");
    SCOPED_BLOB path = {0};
    SCOPED_BLOB floats = ramp(2040);
    blob_printf(&path, "/v1/quantize?T=quint8&mode=AFFINE&axis=0");
    for (int i = 0; i < 2040; i++)
        blob_printf(&path, "&scale=1");
    SCOPED_RESPONSE response =
        fetch(&daemon, (struct fetch){path.data, blob_bytes(floats), .headers = {RAW_TYPE}});
    cr_expect(is_ramp(blob_bytes(response.body), 2040), "%s", response.head.data);
}

Test(routes, a_long_json_reply_streams_whole)
{
    SCOPED_DAEMON daemon = daemon_start("");
    SCOPED_BLOB floats = ramp(100000);
    SCOPED_BLOB wanted = {0};
    for (int i = 0; i < 100000; i++)
        blob_printf(&wanted, "%s%d", !i ? "{\"output\":[[" : i % 10 ? "," : "],[", i % 256);
    blob_printf(&wanted, "]],");
    expect_reply(&daemon,
                 (struct fetch){IDENTITY "&shape=-1,10&format=json", blob_bytes(floats),
                                .headers = {RAW_TYPE}},
                 200, wanted.data);
}

Test(routes, a_repeated_header_is_joined_or_refused)
{
    SCOPED_DAEMON daemon = daemon_start("");
    struct bytes list = bytes_of("[1]");
    expect_reply(&daemon,
                 (struct fetch){IDENTITY, list,
                                .headers = {"Accept: image/png", "accept: application/x-npy"}},
                 200, "Content-Type: application/x-npy");
    expect_reply(&daemon,
                 (struct fetch){IDENTITY, list,
                                .headers = {"Content-Type: application/json",
                                            "Content-Type: application/JSON"}},
                 200, "[1]");
    expect_reply(&daemon,
                 (struct fetch){IDENTITY, bytes_of("[12]"),
                                .headers = {RAW_TYPE, "Content-Type: application/json"}},
                 415, "given twice");
    SCOPED_BLOB line = {0};
    blob_printf(&line, "Accept: image/%01100d", 0);
    expect_reply(&daemon, (struct fetch){IDENTITY, list, .headers = {line.data, "Accept: */*"}},
                 406, "as one");
}

#define POST(target) "POST " target " HTTP/1.1\r\nHost: x\r\n"
#define EXPECTING "Expect: 100-continue\r\nContent-Length: 500\r\n\r\n"

Test(routes, the_head_alone_can_be_refused)
{
    SCOPED_DAEMON daemon = daemon_start("--max-body 1K");
    expect_raw_reply(&daemon, POST("/v1/quantize?T=int7") EXPECTING, "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST("/v1/quantize?T=qint8&mode=BINARY&min_range=0") EXPECTING,
                     "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST("/v1/quantize?shape=-1,-1") EXPECTING, "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST("/v1/quantize?min_range=1&max_range=0") EXPECTING,
                     "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST("/v1/quantize") "Content-Type: application/x-npy\r\n" EXPECTING,
                     "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST("/v1/quantize") "Content-Type: image/png\r\n" EXPECTING,
                     "HTTP/1.1 415");
    expect_raw_reply(&daemon, POST(IDENTITY) "Expect: 100-continue\r\nContent-Length: 1025\r\n\r\n",
                     "HTTP/1.1 413");
    expect_raw_reply(&daemon, POST(IDENTITY) "Content-Length: 99999999999\r\n\r\n", "HTTP/1.1 413");
    expect_raw_reply(&daemon, POST(IDENTITY) "Content-Length: 3\r\nContent-Length: 4\r\n\r\n[1]",
                     "HTTP/1.1 400");
    expect_raw_reply(&daemon,
                     POST(IDENTITY) "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n",
                     "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST(IDENTITY) "Content-Length : 3\r\n\r\n[1]", "HTTP/1.1 400");
    expect_raw_reply(&daemon, POST(IDENTITY) "Content-Encoding: br\r\n" EXPECTING, "HTTP/1.1 415");
    expect_raw_reply(&daemon, "GET http://x/healthz HTTP/1.0\r\n\r\n", "HTTP/1.1 200");
    SCOPED_BLOB reply =
        read_to_end(dial(&daemon, POST(IDENTITY) "Transfer-Encoding: gzip\r\n\r\n"));
    cr_expect(strstr(reply.data, "must be chunked") || strstr(reply.data, "HTTP/1.1 501") ||
                  strstr(reply.data, "HTTP/1.1 400"),
              "libmicrohttpd 1.0 refuses it first, and we do for earlier ones");
}

/* As Python's urllib and Java do, it reads only when it has sent all. */
static bool reads_413_after_sending(const struct daemon *daemon, const char *token, bool chunked)
{
    SCOPED_BLOB floats = ramp(MIB / 4);
    int client =
        dial(daemon, POST(IDENTITY) RAW_TYPE "\r\nConnection: close\r\nAuthorization: Bearer ");
    bool sent = send_bytes(client, bytes_of(token)) &&
                send_bytes(client, bytes_of(chunked ? "\r\nTransfer-Encoding: chunked\r\n\r\n"
                                                    : "\r\nContent-Length: 67108864\r\n\r\n"));
    for (int i = 0; i < 64 && sent; i++)
        sent = send_bytes(client, bytes_of(chunked ? "100000\r\n" : "")) &&
               send_bytes(client, blob_bytes(floats)) &&
               send_bytes(client, bytes_of(chunked ? "\r\n" : ""));
    sent = sent && send_bytes(client, bytes_of(chunked ? "0\r\n\r\n" : ""));
    SCOPED_BLOB reply = read_to_end(client);
    cr_expect(!sent || (strstr(reply.data, " 413 ") && strstr(reply.data, "--max-body")), "%s",
              reply.data);
    return sent;
}

Test(routes, a_refused_body_is_read_to_its_end_but_a_strangers_only_so_far)
{
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--max-body 1M --token-file %s", temporary_file("right").text);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    for (int chunked = 0; chunked < 2; chunked++) {
        cr_expect(reads_413_after_sending(&daemon, "right", chunked));
        cr_expect_not(reads_413_after_sending(&daemon, "wrong", chunked));
    }
    EVENTUALLY(daemon_log_count(&daemon, "\"end\":\"body_too_long\"") == 1);
}

Test(routes, a_length_that_can_never_fit_is_refused_before_the_body)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 64M");
#define AWAITING(type, length) \
    "Content-Type: " type "\r\nExpect: 100-continue\r\nContent-Length: " #length "\r\n\r\n"
    expect_raw_reply(&daemon,
                     POST("/v1/quantize?T=qint8") AWAITING("application/octet-stream", 60000000),
                     "HTTP/1.1 413");
    expect_raw_reply(&daemon, POST(IDENTITY) AWAITING("application/x-npy", 600000000),
                     "HTTP/1.1 413");
    expect_raw_reply(&daemon,
                     POST("/v1/dequantize?T=qint8&min_range=0&max_range=1")
                         AWAITING("application/octet-stream", 20000000),
                     "HTTP/1.1 413");
    int client = dial(&daemon, POST(IDENTITY) AWAITING("application/octet-stream", 200000000));
    char status[12];
    cr_expect(read(client, status, sizeof status) == sizeof status &&
              !memcmp(status, "HTTP/1.1 100", sizeof status));
    close(client);
}

Test(routes, the_longest_head_that_we_promise_is_answered)
{
    SCOPED_DAEMON daemon = daemon_start("");
    SCOPED_BLOB head = {0};
    blob_printf(&head, POST(IDENTITY) "Connection: close\r\nContent-Length: 3\r\n");
    for (int line = 3; line < 99; line++)
        blob_printf(&head, "X-%d: 1\r\n", line);
    blob_printf(&head, "X: %0*d\r\n\r\n[1]", (48 << 10) - (int)head.size - 7, 0);
    expect_raw_reply(&daemon, head.data, "HTTP/1.1 200");
}

Test(routes, a_refused_coding_names_those_that_work)
{
    SCOPED_DAEMON daemon = daemon_start("");
    expect_reply(&daemon,
                 (struct fetch){IDENTITY, bytes_of("[1]"), .headers = {"Content-Encoding: br"}},
                 415, "Accept-Encoding: gzip, deflate");
    SCOPED_RESPONSE other =
        fetch(&daemon, (struct fetch){IDENTITY, bytes_of("[1]"), .headers = {"Content-Type: a/b"}});
    cr_expect(other.status == 415 && !strstr(other.head.data, "Accept-Encoding"));
}

Test(routes, a_clients_text_stays_text)
{
    SCOPED_DAEMON daemon = daemon_start("");
    expect_reply(&daemon, (struct fetch){"/healthz", .headers = {"X-Request-Id: a\"b\\"}}, 200,
                 "X-Request-Id: a\"b\\\r\n");
    SCOPED_RESPONSE replaced =
        fetch(&daemon, (struct fetch){"/healthz", .headers = {"X-Request-Id: a\xff\tb"}});
    cr_expect(replaced.status == 200 && is_utf8(blob_bytes(replaced.head)));
    expect_reply(&daemon, (struct fetch){IDENTITY "&name=%22%0D%0AX:%20y", .body = bytes_of("[1]")},
                 200, "\"\\\"\\u000d\\u000aX: y\"");
    expect_reply(&daemon, (struct fetch){IDENTITY "&name=%22%0A%FF", .body = bytes_of("[1]")}, 400,
                 "'\\\"\\u000a\\ufffd'");
    expect_reply(&daemon, (struct fetch){.path = "/%22%0A%FF"}, 404, "\\ufffd");

    EVENTUALLY(daemon_log_count(&daemon, "\"end\":\"sent\"") == 5);
    SCOPED_BLOB log = daemon_log(&daemon);
    cr_expect(is_utf8(blob_bytes(log)));
    for (char *rest = log.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        cJSON *json = cJSON_ParseWithOpts(line, NULL, true);
        cr_expect(cJSON_HasObjectItem(json, "event"), "%s", line);
        cJSON_Delete(json);
    }
}

Test(options, a_mistake_stops_the_start_and_is_named)
{
    static const char *const cases[][2] = {
        {"--max-body 1X", "512K"},
        {"--threads 0", "whole number"},
        {"--isa sse9", "this CPU"},
        {"--request-timeout 0", "above 0"},
        {"--listen 8080", "127.0.0.1:8080"},
        {"--listen 127.0.0.1:65536", "--listen"},
        {"--port 1", "--help"},
        {"--tls-cert x", "--tls-key"},
        {"--profiles /no/such", "/no/such"},
        {"--token-file /dev/null", "no token"},
        {"--profiles " SOURCE_DIR "/tests/stored/0.1.0", "affine.json"},
        {"--tls-cert " SOURCE_DIR "/configure.ac --tls-key " SOURCE_DIR "/configure.ac", "PEM"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct path output = temporary_file("");
        SCOPED_BLOB command = {0};
        blob_printf(&command, "exec \"${QUANTD:-./quantd}\" --listen 127.0.0.1:0 %s 2>%s",
                    cases[i][0], output.text);
        cr_expect_neq(exit_status(spawn(STDERR_FILENO, command.data)), 0);
        SCOPED_BLOB message = read_file(output.text);
        cr_expect_not_null(strstr(message.data, cases[i][1]), "%s: %s", cases[i][0], message.data);
    }
}
