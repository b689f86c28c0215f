#include <pthread.h>
#include <unistd.h>

#include "tests/support/client.h"

#define FROM_DATA "/v1/quantize?T=quint8"
enum { CLIENTS = 10 };
#define BOUND ((64 + 32) * MIB + CLIENTS * ((size_t)100 << 10))

struct upload {
    const struct daemon *daemon;
    struct fetch request;
    struct response response;
    pthread_t thread;
};

static void *send_upload(void *argument)
{
    struct upload *upload = argument;
    upload->response = fetch(upload->daemon, upload->request);
    return NULL;
}

/* Sends the requests in turn from ten clients at once, and returns how many succeeded. */
static size_t send_at_once(const struct daemon *daemon, const struct fetch *requests, size_t count)
{
    struct upload uploads[CLIENTS];
    size_t served = 0;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    for (size_t i = 0; i < CLIENTS; i++) {
        uploads[i] = (struct upload){daemon, .request = requests[i % count]};
        pthread_create(&uploads[i].thread, NULL, send_upload, &uploads[i]);
    }
    for (struct upload *upload = uploads; upload < uploads + CLIENTS; upload++) {
        pthread_join(upload->thread, NULL);
        SCOPED_RESPONSE response = upload->response;
        served += response.status == 200;
        if (response.status != 200)
            cr_expect(response.status == 413 ||
                          (response.status == 503 && strstr(response.head.data, "Retry-After: ")),
                      "%s: %ld %s", upload->request.path, response.status, response.body.data);
        else if (!strcmp(upload->request.path, FROM_DATA))
            cr_expect(
                is_ramp(blob_bytes(response.body), upload->request.body.size / sizeof(float)));
    }
    return served;
}

/* A MiB from each client in turn, so that all ten uploads overlap on any machine. */
static void overlap_uploads(bool chunked)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 64M");
    SCOPED_BLOB floats = ramp(MIB / sizeof(float));
    int clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = dial(&daemon, "POST " FROM_DATA
                                   " HTTP/1.1\r\nHost: x\r\nConnection: close\r\n" RAW_TYPE "\r\n");
        send_bytes(clients[i], bytes_of(chunked ? "Transfer-Encoding: chunked\r\n\r\n"
                                                : "Content-Length: 25165824\r\n\r\n"));
    }
    for (size_t i = 0; i < (size_t)24 * CLIENTS; i++)
        cr_assert(send_bytes(clients[i % CLIENTS], bytes_of(chunked ? "100000\r\n" : "")) &&
                  send_bytes(clients[i % CLIENTS], blob_bytes(floats)) &&
                  send_bytes(clients[i % CLIENTS], bytes_of(chunked ? "\r\n" : "")));
    size_t served = 0, refused = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        send_bytes(clients[i], bytes_of(chunked ? "0\r\n\r\n" : ""));
        SCOPED_BLOB reply = read_to_end(clients[i]);
        struct bytes rest = blob_bytes(reply);
        refused += bytes_drop_prefix(&rest, "HTTP/1.1 503") && strstr(reply.data, "\"overloaded\"");
        if (bytes_drop_prefix(&rest, "HTTP/1.1 200")) {
            bytes_take(&rest, (size_t)(strstr(rest.data, "\r\n\r\n") + 4 - rest.data));
            served += is_ramp(rest, 6 * MIB);
        }
    }
    cr_log_info("%zu served, %zu refused", served, refused);
    cr_expect(served && refused && served + refused == CLIENTS, "%zu served, %zu refused", served,
              refused);
    expect_peak_memory(&daemon, BOUND);
}

Test(overload, of_ten_uploads_with_a_length_some_finish_and_the_rest_read_a_503)
{
    overlap_uploads(false);
}

Test(overload, of_ten_chunked_uploads_some_finish_and_the_rest_read_a_503)
{
    overlap_uploads(true);
}

Test(overload, the_bound_holds_under_mixed_sizes_routes_and_formats)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 64M --threads 4");
    SCOPED_BLOB floats = ramp(8 * MIB);
    struct fetch sizes[CLIENTS];
    for (size_t round = 0; round < 4; round++) {
        for (size_t i = 0; i < CLIENTS; i++)
            sizes[i] = (struct fetch){FROM_DATA,
                                      {floats.data, floats.size >> (i + 3 * round) % 13},
                                      .headers = {RAW_TYPE}};
        cr_expect_gt(send_at_once(&daemon, sizes, CLIENTS), 0);
    }
    struct bytes part = {floats.data, 6 * MIB};
    SCOPED_BLOB fortran =
        npy_file(1, "{'descr':'<f4','fortran_order':True,'shape':(1536,1024)}", part);
    SCOPED_BLOB json = matrix_file("json", (struct bytes){floats.data, MIB}, 64);
    SCOPED_BLOB inflates = gzipped((struct bytes){floats.data, 24 * MIB}, false);
    const struct fetch routes[] = {
        {FROM_DATA "&axis=0&shape=-1,1&format=safetensors",
         {floats.data, 4 * MIB},
         .headers = {RAW_TYPE}}, /* a slice per value */
        {"/v1/dequantize?T=qint8&min_range=0&max_range=1", part, .headers = {RAW_TYPE}},
        {"/v1/quantize_and_dequantize", .body = blob_bytes(fortran)},
        {"/v1/calibrate?T=qint8&method=percentile&shape=-1,64&axis=1", part, .headers = {RAW_TYPE}},
        {"/v1/evaluate?T=qint8&bins=1024&metric=l2", .body = blob_bytes(json)},
        {"/v1/quantize?T=qint32", blob_bytes(inflates),
         .headers = {RAW_TYPE, "Content-Encoding: gzip"}},
    };
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        cr_expect_gt(send_at_once(&daemon, &routes[i], 1), 0, "%s", routes[i].path);
    cr_expect_gt(send_at_once(&daemon, routes, COUNT_OF(routes)), 0);
    expect_peak_memory(&daemon, BOUND);
}

Test(overload, the_bound_holds_under_4_mb_headers)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 64M");
    static const char *const fillers[] = {"0,", "\"some text\","};
    for (size_t i = 0; i < COUNT_OF(fillers); i++) {
        SCOPED_BLOB header = {0};
        blob_printf(&header,
                    "{\"w\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1],\"filler\":[");
        while (header.size < 4000000)
            blob_add(&header, fillers[i], strlen(fillers[i]));
        blob_printf(&header, "0]}}");
        SCOPED_BLOB file = safetensors_file(header.data, bytes_of("x"));
        size_t served =
            send_at_once(&daemon, &(struct fetch){IDENTITY, .body = blob_bytes(file)}, 1);
        cr_expect_gt(served, 0, "a filler costs no tree");
    }
    expect_peak_memory(&daemon, BOUND);
}

Test(overload, a_reply_far_larger_than_its_request_is_never_held)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 8M");
    SCOPED_BLOB floats = ramp(MIB);
    SCOPED_RESPONSE response = fetch(
        &daemon,
        (struct fetch){
            IDENTITY
            "&format=json&shape=-1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1",
            blob_bytes(floats), .headers = {RAW_TYPE}});
    cr_expect(response.status == 200 && response.body.size > 64 * MIB);
    expect_peak_memory(&daemon, (8 + 32) * MIB);
}

Test(overload, a_repeated_request_needs_no_more_than_the_first)
{
    SCOPED_DAEMON daemon = daemon_start("");
    SCOPED_BLOB floats = ramp(16 * MIB);
    for (int i = 0; i < 3; i++) {
        cr_expect_eq(status_of(&daemon, (struct fetch){FROM_DATA, blob_bytes(floats),
                                                       .headers = {RAW_TYPE}}),
                     200);
        EVENTUALLY(daemon_log_count(&daemon, "\"sent\"") == (size_t)i + 1);
    }
    expect_peak_memory(&daemon, (64 + 16 + 16) * MIB);
}

Test(overload, announced_uploads_keep_no_memory_from_a_real_one)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 64M");
    SCOPED_BLOB floats = ramp(10 * MIB);
    int idlers[50];
    for (size_t i = 0; i < COUNT_OF(idlers); i++)
        idlers[i] = dial(
            &daemon,
            "POST " IDENTITY "&shape=15000000&axis=0 HTTP/1.1\r\nHost: x\r\n" RAW_TYPE
            "\r\nContent-Length: 60000000\r\n\r\nthe first few bytes of it, and never any more");
    EVENTUALLY(metric(&daemon, "quantd_connections") > 50);
    cr_expect_eq(
        status_of(&daemon, (struct fetch){FROM_DATA, blob_bytes(floats), .headers = {RAW_TYPE}}),
        200);
    for (size_t i = 0; i < COUNT_OF(idlers); i++)
        close(idlers[i]);
}

Test(overload, the_bound_holds_under_many_tensors_with_an_arena_for_each_thread)
{
    SCOPED_DAEMON daemon = daemon_start_with("MALLOC_ARENA_MAX=128", "--max-memory 64M", false);
    SCOPED_BLOB header = {0};
    blob_printf(&header, "{\"input\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}");
    for (int i = 0; i < 60000; i++)
        blob_printf(&header, ",\"%x\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[1,1]}", i);
    blob_printf(&header, "}");
    SCOPED_BLOB file = safetensors_file(header.data, bytes_of("x"));
    CURL *sessions[48]; /* each keeps its thread, and so its arena */
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        cr_assert_eq(status_of(&daemon, (struct fetch){IDENTITY, blob_bytes(file),
                                                       .session = sessions[i] = curl_easy_init()}),
                     200);
    expect_peak_memory(&daemon, BOUND);
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        curl_easy_cleanup(sessions[i]);
}

Test(overload, small_requests_are_served_while_an_unread_reply_fills_the_budget)
{
    SCOPED_DAEMON daemon = daemon_start("--max-memory 16424K");
    SCOPED_BLOB floats = ramp(MIB);
    int hog =
        dial(&daemon,
             "POST /v1/dequantize?T=quint8&min_range=0&max_range=1 HTTP/1.1\r\nHost: x\r\n" RAW_TYPE
             "\r\nContent-Length: 4194304\r\n\r\n");
    send_bytes(hog, blob_bytes(floats));
    char status[12];
    cr_assert(read(hog, status, sizeof status) == sizeof status &&
              !memcmp(status, "HTTP/1.1 200", sizeof status));
    cr_expect_eq(
        status_of(&daemon,
                  (struct fetch){FROM_DATA, {floats.data, MIB / 2}, .headers = {RAW_TYPE}}),
        200);
    cr_expect_eq(
        status_of(&daemon, (struct fetch){FROM_DATA, blob_bytes(floats), .headers = {RAW_TYPE}}),
        503);
    close(hog);
}
