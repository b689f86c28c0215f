#include "server/respond.h"

#include <stdlib.h>

/* How much of a reply libmicrohttpd asks for at a time. */
enum { TEXT_BLOCK_BYTES = 16 << 10, FILE_BLOCK_BYTES = 256 << 10 };

/* A page of this size is within a connection's allowance, so probes answer at any load. */
enum { FREE_PAGE_BYTES = 32 << 10 };

/* Adds a header. Returns null if the response is null, or if there is no memory for that. */
static struct MHD_Response *with_header(struct MHD_Response *response, const char *name,
                                        const char *value)
{
    if (!response || MHD_add_response_header(response, name, value) == MHD_YES)
        return response;
    MHD_destroy_response(response);
    return NULL;
}

static struct MHD_Response *from_bytes(struct bytes body, enum MHD_ResponseMemoryMode mode)
{
    return MHD_create_response_from_buffer(body.size, (void *)body.data, mode);
}

static struct MHD_Response *error_response(const struct error *error, const struct route *route)
{
    char text[ERROR_JSON_BYTES];
    struct writer writer = WRITER_ON(text);
    write_error(&writer, error);
    struct MHD_Response *response =
        from_bytes((struct bytes){text, writer.size}, MHD_RESPMEM_MUST_COPY);
    if (error->code == OVERLOADED)
        response = with_header(response, "Retry-After", "1");
    else if (error->code == UNAUTHORIZED)
        response = with_header(response, "WWW-Authenticate", "Bearer");
    else if (error->accept_encoding)
        response = with_header(response, "Accept-Encoding", error->accept_encoding);
    else if (route && error->code == METHOD_NOT_ALLOWED)
        response = with_header(response, "Allow", route->operation ? "POST" : "GET, HEAD");
    return with_header(response, "Content-Type", json_format.media_type);
}

struct MHD_Response *make_out_of_memory_response(void)
{
    struct error error = {0};
    refuse_out_of_memory(&error);
    return with_header(error_response(&error, NULL), "Connection", "close");
}

static ssize_t read_reply(void *job, uint64_t position, char *out, size_t capacity)
{
    (void)position;
    size_t size = job_read(job, out, capacity);
    return size ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

/*
 * A list of iovecs would save a copy, but libmicrohttpd keeps that list in the connection's small
 * pool, and aborts if it does not fit. The client chooses its length, by the tensors in a shard.
 */
static struct MHD_Response *reply_body(struct request *request)
{
    struct job *job = request->job;
    const struct reply *reply = job_reply(job);
    if (reply->continues)
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, TEXT_BLOCK_BYTES, read_reply,
                                                 job, NULL);
    /* A reply in one buffer shares a system call with the headers, so a small reply is joined. */
    if (BUFFER_COUNT(&reply->pieces, struct bytes) == 1)
        return from_bytes(*BUFFER_ITEMS(&reply->pieces, struct bytes), MHD_RESPMEM_PERSISTENT);
    if (reply->size <= FILE_BLOCK_BYTES) {
        char *joined = buffer_extend(&request->account, &request->joined_reply, reply->size);
        if (!joined)
            return NULL;
        job_read(job, joined, reply->size);
        return from_bytes(buffer_bytes(&request->joined_reply), MHD_RESPMEM_PERSISTENT);
    }
    if (!account_charge(&request->account, FILE_BLOCK_BYTES))
        return NULL;
    return MHD_create_response_from_callback(reply->size, FILE_BLOCK_BYTES, read_reply, job, NULL);
}

static struct MHD_Response *job_response(struct request *request)
{
    const struct reply *reply = job_reply(request->job);
    const struct reply_header *headers = BUFFER_ITEMS(&reply->headers, struct reply_header);
    struct MHD_Response *response =
        with_header(reply_body(request), "Content-Type", reply->media_type);
    for (size_t i = 0; i < BUFFER_COUNT(&reply->headers, struct reply_header); i++)
        response = with_header(response, headers[i].name, headers[i].value);
    return response;
}

/* A page that grows with the profiles is charged for, as a slow client could hold it for long. */
static struct MHD_Response *page_copy(struct request *request, struct bytes text)
{
    if (text.size > FREE_PAGE_BYTES && !account_charge(&request->account, text.size))
        return NULL;
    return from_bytes(text, MHD_RESPMEM_MUST_COPY);
}

static struct MHD_Response *page_response(struct request *request)
{
    char *text = NULL;
    size_t size = 0;
    struct page page = {.server = request->server,
                        .profile_hold = &request->profile_hold,
                        .name = request->name,
                        .error = &request->error,
                        .body = open_memstream(&text, &size)};
    if (!page.body)
        return NULL;
    request->route->print(&page);
    bool is_whole = !ferror(page.body);
    if (fclose(page.body) != 0 || !text)
        is_whole = false;
    struct MHD_Response *response = NULL;
    if (is_whole && !request->error.code && page.fixed_body.size)
        response = from_bytes(page.fixed_body, MHD_RESPMEM_PERSISTENT);
    else if (is_whole && !request->error.code)
        response = page_copy(request, (struct bytes){text, size});
    free(text);
    if (page.security_policy[0])
        response = with_header(response, "Content-Security-Policy", page.security_policy);
    response = with_header(response, "X-Content-Type-Options", "nosniff");
    return with_header(response, "Content-Type", request->route->media_type);
}

static struct MHD_Response *with_common_headers(const struct request *request,
                                                struct MHD_Response *response)
{
    if (request->closes || request->server->draining)
        response = with_header(response, "Connection", "close");
    return with_header(response, "X-Request-Id", request->id);
}

enum MHD_Result respond(struct request *request)
{
    struct MHD_Response *response = NULL;
    if (!request->error.code)
        response = with_common_headers(request, request->job ? job_response(request)
                                                             : page_response(request));
    if (!response) {
        request_drop_job(request);             /* others may be waiting for its memory */
        refuse_out_of_memory(&request->error); /* unless there is an error already */
        response = with_common_headers(request, error_response(&request->error, request->route));
    }
    request->phase = ANSWERED;
    request->status = error_kinds[response ? request->error.code : OVERLOADED].status;
    enum MHD_Result result = MHD_queue_response(
        request->http, request->status, response ? response : request->server->out_of_memory);
    if (response)
        MHD_destroy_response(response);
    return result;
}
