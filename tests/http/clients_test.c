/* Clients that are slow, gone, or too many. */
#include <unistd.h>

#include "server/machine.h"
#include "tests/support/client.h"

#define HEAD(target, length) \
    "POST " target " HTTP/1.1\r\nHost: x\r\n" RAW_TYPE "\r\nContent-Length: " #length "\r\n\r\n"
/* Each byte sent comes back as some 40 of JSON. */
#define VERBOSE                                                                                    \
    "/v1/"                                                                                         \
    "dequantize?T=qint8&min_range=0&max_range=1&format=json&shape=-1,1,1,1,1,1,1,1,1,1,1,1,1,1,1," \
    "1"

static bool trickle(int socket)
{
    send_bytes(socket, bytes_of("a"));
    return is_closed(socket);
}

static bool sip(int socket)
{
    char some[512];
    return read(socket, some, sizeof some) <= 0 || is_closed(socket);
}

Test(slow_clients, all_end_at_the_deadline)
{
    SCOPED_DAEMON daemon = daemon_start("--request-timeout 2");
    SCOPED_BLOB codes = ramp(MIB / 4);
    int silent = dial(&daemon, ""), line = dial(&daemon, "GET /"),
        head = dial(&daemon, "GET / HTTP/1.1\r\nX: ");
    int body = dial(&daemon, HEAD(IDENTITY, 100000)),
        reader = dial(&daemon, HEAD(VERBOSE, 1048576));
    int idle = dial(&daemon, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n");
    send_bytes(reader, blob_bytes(codes));
    EVENTUALLY(is_closed(silent) + is_closed(idle) + trickle(line) + trickle(head) + trickle(body) +
                   sip(reader) ==
               6);
    EVENTUALLY(daemon_log_count(&daemon, "\"status\":499,\"end\":\"deadline\"") == 3);
    SCOPED_BLOB log = daemon_log(&daemon);
    for (const char *at = log.data; (at = strstr(at + 1, "\"deadline\""));)
        cr_expect_geq(strtol(strstr(at, "microseconds") + strlen("microseconds\":"), NULL, 10),
                      1000000, "cut early");
}

Test(vanishing_clients, two_thousand_leave_nothing_behind)
{
    SCOPED_DAEMON daemon = daemon_start("");
    SCOPED_BLOB floats = ramp(MIB / 4);
    cr_assert_eq(status_of(&daemon, (struct fetch){.path = "/healthz"}), 200);
    size_t descriptors = daemon_descriptors(&daemon), threads = daemon_status(&daemon, "Threads:");
    for (int i = 0; i < 2000; i++) {
        static const char *const starts[] = {"POST /v1/qua", "POST /v1/quantize HTTP/1.1\r\nHo",
                                             HEAD("/v1/quantize?T=qint8", 2000000),
                                             HEAD(VERBOSE, 200000)};
        int client = dial(&daemon, starts[i % 4]);
        if (i % 4 >= 2)
            send_bytes(client, (struct bytes){floats.data, 200000});
        if (i % 4 == 3)
            cr_assert_not(sip(client));
        if (i % 3) /* a reset, not a goodbye */
            setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
        close(client);
    }
    EVENTUALLY(daemon_descriptors(&daemon) <= descriptors &&
               daemon_status(&daemon, "Threads:") <= threads);
    /* A client whose reset overtakes its request has no line; those that read a reply all have. */
    cr_expect_geq(daemon_log_count(&daemon, "\"end\":\"client_left\""), 500);
    cr_expect_eq(daemon_log_count(&daemon, "\"end\":\"client_left\""),
                 daemon_log_count(&daemon, "\"status\":499"));
    EVENTUALLY(metric(&daemon, "quantd_memory_used_bytes") == 0); /* after ten idle seconds */
    expect_peak_memory(&daemon, 64 * MIB);
}

Test(vanishing_clients, long_work_stops)
{
    SCOPED_DAEMON daemon = daemon_start("--isa scalar --threads 1"); /* many seconds of work */
    SCOPED_BLOB floats = ramp(16 * MIB);
    int client =
        dial(&daemon, HEAD("/v1/calibrate?T=qint8&method=mse&shape=-1,2&axis=0", 67108864));
    send_bytes(client, blob_bytes(floats));
    close(client);
    EVENTUALLY(daemon_log_count(&daemon, "\"end\":\"client_left\"") == 1);
    cr_expect_eq(daemon_log_count(&daemon, "abandoned"), 1);
}

Test(vanishing_clients, inflating_stops)
{
    SCOPED_DAEMON daemon = daemon_start("--isa scalar"); /* the others read zeros too fast */
    SCOPED_BLOB text = {0};
    for (size_t i = 0; i < 4 * MIB; i++)
        blob_add(&text, "0,", 2);
    SCOPED_BLOB start = gzipped(bytes_of("["), false);
    SCOPED_BLOB zeros = gzipped(blob_bytes(text), false);
    int client =
        dial(&daemon,
             "POST " IDENTITY
             " HTTP/1.1\r\nHost: x\r\nContent-Encoding: gzip\r\nContent-Length: 99999999\r\n\r\n");
    send_bytes(client, blob_bytes(start));
    /* Seconds of work, yet few bytes: the goodbye waits behind what the socket cannot take. */
    for (int i = 0; i < 36; i++)
        send_bytes(client, blob_bytes(zeros));
    close(client);
    EVENTUALLY(daemon_log_count(&daemon, "abandoned") == 1);
}

static void flood(const struct daemon *daemon, int *clients, size_t count, const char *text)
{
    machine_allow_descriptors(count + 100);
    for (size_t i = 0; i < count; i++) {
        clients[i] = dial(daemon, text);
        if (i % 40 == 39)
            cr_assert_eq(
                status_of(daemon, (struct fetch){.path = i % 80 == 39 ? "/healthz" : "/readyz"}),
                200, "after %zu", i);
    }
}

static size_t count_open(const int *clients, size_t count)
{
    size_t open = 0;
    while (count--)
        open += !is_closed(clients[count]);
    return open;
}

static void hang_up(const int *clients, size_t count)
{
    while (count--)
        close(clients[count]);
}

Test(floods, the_longest_idle_connections_make_room)
{
    SCOPED_DAEMON daemon = daemon_start("--max-connections 64");
    int clients[640];
    flood(&daemon, clients, COUNT_OF(clients), "");
    cr_expect_eq(status_of(&daemon, (struct fetch){IDENTITY, .body = bytes_of("[1]")}), 200);
    EVENTUALLY(count_open(clients, COUNT_OF(clients)) <= 64);
    cr_expect(is_closed(clients[0]) && !is_closed(clients[639]));
    hang_up(clients, COUNT_OF(clients));
}

Test(floods, when_all_are_busy_work_gets_a_503_and_probes_answer)
{
    SCOPED_DAEMON daemon = daemon_start("--max-connections 64");
    int clients[640];
    flood(&daemon, clients, COUNT_OF(clients), HEAD(IDENTITY, 400));
    EVENTUALLY(count_open(clients, COUNT_OF(clients)) == 64);
    SCOPED_BLOB reply = read_to_end(dial(&daemon, HEAD(IDENTITY, 400)));
    cr_expect(strstr(reply.data, " 503 ") && strstr(reply.data, "--max-connections"), "%s",
              reply.data);
    int probe = dial(&daemon, "GET /readyz HTTP/1.0\r\n"); /* the only one that is not busy */
    pause_for(700);
    cr_expect_eq(status_of(&daemon, (struct fetch){.path = "/metrics"}), 200);
    send_bytes(probe, bytes_of("\r\n"));
    SCOPED_BLOB answer = read_to_end(probe);
    cr_expect_not_null(strstr(answer.data, " 200 "));
    hang_up(clients, COUNT_OF(clients));
    EVENTUALLY(status_of(&daemon, (struct fetch){IDENTITY, .body = bytes_of("[1]")}) == 200);
}

Test(floods, probes_answer_with_256_descriptors)
{
    SCOPED_DAEMON daemon = daemon_start_with("ulimit -n 256;", "", false);
    cr_expect_eq(daemon_log_count(&daemon, "--max-connections is lowered"), 1);
    int clients[1200];
    flood(&daemon, clients, COUNT_OF(clients), "");
    hang_up(clients, COUNT_OF(clients));
    flood(&daemon, clients, COUNT_OF(clients), HEAD(IDENTITY, 400));
    hang_up(clients, COUNT_OF(clients));
}

Test(floods, connections_stay_within_the_limit_on_threads)
{
    if (geteuid())
        cr_skip_test("the limit would count this user's other processes");
    SCOPED_DAEMON daemon = daemon_start_with("prlimit --pid $$ --nproc=64;", "--threads 2", false);
    cr_expect_eq(daemon_log_count(&daemon, "--max-connections is lowered"), 1);
    int clients[200];
    flood(&daemon, clients, COUNT_OF(clients), "");
    cr_expect_leq(daemon_status(&daemon, "Threads:"), 64);
    hang_up(clients, COUNT_OF(clients));
}

Test(floods, a_stderr_that_nobody_reads_stops_nothing)
{
    SCOPED_DAEMON daemon = daemon_start_with("", "", true);
    SCOPED_BLOB id = {0};
    blob_printf(&id, "X-Request-Id: %0128d", 0);
    CURL *session = curl_easy_init();
    size_t served = 0;
    for (int i = 0; i < 9000; i++)
        served +=
            status_of(&daemon,
                      (struct fetch){IDENTITY, bytes_of("[1]"), {id.data}, .session = session}) ==
            200;
    curl_easy_cleanup(session);
    cr_expect_eq(served, 9000);
    cr_expect_gt(metric(&daemon, "quantd_log_lines_dropped_total"), 0);
}
