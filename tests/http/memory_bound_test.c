/* Resident memory stays within --max-memory, 32 MiB, and 128 KiB a connection. */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/client.h"
#include "tests/support/model.h"

#define VISIT "POST /v1/quantize?T=qint8 HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n[1,2]"

/* Clients that get one small answer each, and stay connected. */
static void visit(const struct daemon *daemon, int *sockets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sockets[i] = dial(daemon, VISIT);
        cr_assert_gt(read(sockets[i], (char[512]){0}, 512), 0);
    }
}

Test(memory_bound, small_matrices_that_wait_for_their_fused_set_leave_nothing_behind)
{
    enum { SETS = 3000, VISITORS = 20 };
    SCOPED_DAEMON daemon = daemon_start("--max-memory 64M --log-level warn");
    SCOPED_BLOB tensors = {0};
    for (int i = 0; i < 2 * SETS; i++)
        blob_printf(&tensors, "model.layers.%d.mlp.%s_proj.weight:BF16:63x128 ", i % SETS,
                    i < SETS ? "gate" : "up");
    SCOPED_BLOB shard = shard_file(tensors.data);
    int visitors[2][VISITORS];
    for (int round = 0; round < 2; round++) {
        SCOPED_BLOB head = {0};
        blob_printf(
            &head,
            "POST /v1/quantize_checkpoint?scheme=NVFP4A16&format=json HTTP/1.1\r\nHost: x\r\n"
            "Connection: close\r\nContent-Length: %zu\r\n\r\n",
            shard.size);
        int client = dial(&daemon, head.data);
        struct bytes rest = blob_bytes(shard);
        send_bytes(client, bytes_take(&rest, shard.size / 2));
        visit(&daemon, visitors[round], VISITORS);
        send_bytes(client, rest);
        SCOPED_BLOB reply = read_to_end(client);
        cr_assert_not_null(strstr(reply.data, "200 OK"), "%.300s", reply.data);
    }
    SCOPED_BLOB floats = ramp(14 * MIB);
    cr_expect_eq(status_of(&daemon, (struct fetch){"/v1/quantize?T=qint32&min_range=0&max_range=1",
                                                   blob_bytes(floats), .headers = {RAW_TYPE}}),
                 200);
    expect_peak_memory(&daemon, (64 + 32 + 6) * MIB);
}

Test(memory_bound, closed_connections_give_their_memory_back)
{
    enum { CLIENTS = 3000 };
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files) || files.rlim_max < CLIENTS + 500)
        cr_skip_test("it needs %d open files", CLIENTS + 500);
    SCOPED_DAEMON daemon = daemon_start("--max-memory 1M --max-connections 3100 --log-level warn");
    if (daemon_has_sanitizer(&daemon) || daemon_log_count(&daemon, "is lowered"))
        cr_skip_test("a sanitizer, or a limit on threads, is in the way");
    static int sockets[CLIENTS];
    visit(&daemon, sockets, CLIENTS);
    for (size_t i = 0; i < CLIENTS; i++)
        close(sockets[i]);
    EVENTUALLY(daemon_status(&daemon, "VmRSS:") << 10 <= (1 + 32) * MIB);
}

Test(memory_bound, the_metric_counts_what_requests_hold)
{
    SCOPED_DAEMON daemon = daemon_start("");
    SCOPED_BLOB floats = ramp(4 * MIB);
    int client = dial(&daemon, "POST /v1/quantize?T=quint8 HTTP/1.1\r\nHost: x\r\n" RAW_TYPE
                               "\r\nConnection: close\r\nContent-Length: 16777220\r\n\r\n");
    send_bytes(client, blob_bytes(floats));
    EVENTUALLY(metric(&daemon, "quantd_memory_used_bytes") >= 16 * MIB);
    send_bytes(client, BYTES_OF(float, 1));
    SCOPED_BLOB reply = read_to_end(client);
    EVENTUALLY(metric(&daemon, "quantd_values_total{route=\"/v1/quantize\"}") > 0);
    cr_expect_eq(metric(&daemon, "quantd_memory_used_bytes"), 0);
}

Test(memory_bound, profiles_take_their_share_from_requests)
{
    SCOPED_FOLDER folder = temporary_folder();
    shell(
        "cd %s; for i in $(seq 30); do echo '{\"T\": \"qint8\", \"mode\": \"AFFINE\", \"scale\": ['"
        "$(seq -s, 4096)']}' >p$i.json; done",
        folder.text);
    SCOPED_BLOB options = {0};
    blob_printf(&options, "--max-memory 12M --profiles %s", folder.text);
    SCOPED_DAEMON daemon = daemon_start(options.data);
    SCOPED_BLOB floats = ramp(2 * MIB);
    cr_expect_eq(status_of(&daemon, (struct fetch){"/v1/quantize?T=qint32&min_range=0&max_range=1",
                                                   blob_bytes(floats), .headers = {RAW_TYPE}}),
                 413);
    cr_expect_eq(
        shell("timeout 20 ${QUANTD:-./quantd} --listen 127.0.0.1:0 --max-memory 4M --profiles %s "
              "2>&1 | grep -q 'raise --max-memory'",
              folder.text),
        0);
}
