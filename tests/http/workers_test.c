/* Work that an event thread hands to a worker, while the connection is suspended. */
#include <unistd.h>
#include <zlib.h>

#include "tests/support/client.h"

/* The library reads many small chunks at once, and goes on with them after the first suspends it.
 */
Test(workers, compressed_chunks_keep_their_order)
{
    enum { VALUES = 20000, CHUNK_BYTES = 7 };
    SCOPED_DAEMON server = daemon_start("--threads 1");
    SCOPED_BLOB floats = ramp(VALUES);
    char packed[VALUES];
    uLongf size = sizeof packed;
    cr_assert_eq(compress((Bytef *)packed, &size, (const Bytef *)floats.data, floats.size), Z_OK);
    SCOPED_BLOB chunks = {0};
    for (struct bytes rest = {packed, size}; rest.size;) {
        struct bytes chunk = bytes_take(&rest, CHUNK_BYTES);
        blob_printf(&chunks, "%zx\r\n", chunk.size);
        blob_add(&chunks, chunk.data, chunk.size);
        blob_printf(&chunks, "\r\n");
    }
    blob_printf(&chunks, "0\r\n\r\n");
    int client =
        dial(&server, "POST " IDENTITY " HTTP/1.1\r\nHost: x\r\nConnection: close\r\n" RAW_TYPE
                      "\r\nContent-Encoding: deflate\r\nTransfer-Encoding: chunked\r\n\r\n");
    cr_assert(send_bytes(client, blob_bytes(chunks)));
    SCOPED_BLOB reply = read_to_end(client);
    cr_assert_gt(reply.size, VALUES, "%s", reply.data);
    cr_expect(is_ramp((struct bytes){reply.data + reply.size - VALUES, VALUES}, VALUES));
}

Test(workers, one_event_thread_answers_while_a_long_search_runs)
{
    SCOPED_DAEMON server = daemon_start("--threads 1");
    SCOPED_BLOB floats = ramp(4 * MIB);
    SCOPED_BLOB head = {0};
    /* Comparing every row with 100 others, for 1,000 candidates each, takes seconds. */
    blob_printf(&head,
                "POST /v1/evaluate?T=qint8&shape=-1,1&metric=l2&candidates=1000 HTTP/1.1\r\n"
                "Host: x\r\n" RAW_TYPE "\r\nContent-Length: %zu\r\n\r\n",
                floats.size);
    int client = dial(&server, head.data);
    cr_assert(send_bytes(client, blob_bytes(floats)));
    /* The search's own memory shows that it has begun, and that it has not ended. */
    EVENTUALLY(metric(&server, "quantd_memory_used_bytes") > 3 * (double)floats.size);
    close(client);
    EVENTUALLY(daemon_log_count(&server, "client_left"));
}
