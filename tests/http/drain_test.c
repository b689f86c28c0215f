#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

#include "tests/support/crowd.h"

#define HALF_A_REQUEST "POST " IDENTITY " HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n[1,"

Test(drain, sigterm_under_keep_alive_load_loses_no_request)
{
    SCOPED_DAEMON daemon = daemon_start("");
    struct crowd crowd = {&daemon, .leaves_when_told = true};
    crowd_start(&crowd);
    EVENTUALLY(metric(&daemon, "quantd_connections") > 8);
    kill(daemon.pid, SIGTERM);
    crowd_join(&crowd);
    cr_expect_eq(crowd.told, COUNT_OF(crowd.clients));
}

Test(drain, goes_in_stages)
{
    SCOPED_DAEMON daemon = daemon_start("--drain-delay 3");
    int idle = dial(&daemon, ""), slow = dial(&daemon, HALF_A_REQUEST),
        slower = dial(&daemon, "GET /hea");
    kill(daemon.pid, SIGINT);
    EVENTUALLY(status_of(&daemon, (struct fetch){.path = "/readyz"}) == 503);
    SCOPED_RESPONSE late = fetch(&daemon, (struct fetch){IDENTITY, .body = bytes_of("[1]")});
    cr_expect(late.status == 200 && strstr(late.head.data, "Connection: close"));
    EVENTUALLY(is_closed(idle));
    cr_expect_eq(status_of(&daemon, (struct fetch){.path = "/healthz"}), 0);
    send_bytes(slow, bytes_of("2]"));
    SCOPED_BLOB reply = read_to_end(slow);
    cr_expect_not_null(strstr(reply.data, "{\"output\":[1,2],"));
    send_bytes(slower, bytes_of("lthz HTTP/1.0\r\n\r\n"));
    SCOPED_BLOB health = read_to_end(slower);
    cr_expect_not_null(strstr(health.data, " 200 "));
}

Test(drain, a_request_that_never_ends_is_cut_at_the_timeout)
{
    SCOPED_DAEMON daemon = daemon_start("--drain-timeout 0.3");
    dial(&daemon, HALF_A_REQUEST);
    EVENTUALLY(metric(&daemon, "quantd_memory_used_bytes") > 0);
    kill(daemon.pid, SIGTERM);
    EVENTUALLY(daemon_log_count(&daemon, "\"end\":\"shutdown\"") == 1);
}

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(!bind(probe, (struct sockaddr *)&address, sizeof address) &&
              !getsockname(probe, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    close(probe);
    return ntohs(address.sin_port);
}

/* Each replica has a loopback address of its own, so no client's port can take its place. */
static struct daemon start_replica(int number, int port)
{
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--listen 127.0.0.%d:%d --drain-delay 2 --log-level warn", 10 + number,
                port);
    return daemon_start(options.data);
}

static bool has_work(const struct daemon *replica)
{
    return metric(replica, "quantd_values_total{route=\"/v1/quantize\"}") > 0;
}

Test(drain, replicas_behind_haproxy_restart_in_turn_and_no_request_fails)
{
    if (exit_status(spawn(STDERR_FILENO, "command -v haproxy >/dev/null")))
        cr_skip_test("haproxy is not installed");
    struct daemon replicas[] = {start_replica(0, 0), start_replica(1, 0)},
                  proxy = {.port = free_port()};
    SCOPED_BLOB command = {0};
    blob_printf(&command,
                "LISTEN=127.0.0.12:%d REPLICA_1=127.0.0.10:%d REPLICA_2=127.0.0.11:%d "
                "exec haproxy -q -db -f " SOURCE_DIR "/deploy/haproxy.cfg >/dev/null",
                proxy.port, replicas[0].port, replicas[1].port);
    snprintf(proxy.url, sizeof proxy.url, "http://127.0.0.12:%d", proxy.port);
    proxy.pid = spawn(STDERR_FILENO, command.data);
    EVENTUALLY(status_of(&proxy, (struct fetch){.path = "/readyz"}) == 200);

    SCOPED_BLOB long_line = {0};
    blob_printf(&long_line, IDENTITY "&ensure_minimum_range=%016300d", 0);
    cr_expect_eq(status_of(&proxy, (struct fetch){long_line.data, .body = bytes_of("[1]")}), 200);

    struct crowd crowd = {.target = &proxy};
    crowd_start(&crowd);
    for (int i = 0; i < 2; i++) {
        daemon_stop(&replicas[i]);
        replicas[i] = start_replica(i, replicas[i].port);
        EVENTUALLY(has_work(&replicas[i]));
        crowd_await(&crowd, 500);
    }
    crowd.dismissed = true;
    crowd_join(&crowd);
    kill(proxy.pid, SIGTERM);
    exit_status(proxy.pid);
    daemon_stop(&replicas[0]);
    daemon_stop(&replicas[1]);
}
