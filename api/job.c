#include "api/job.h"

#include "api/inflate.h"
#include "api/negotiate.h"
#include "api/params/query.h"
#include "api/tensor/conversion.h"

struct job {
    struct task task; /* first, so that choose_reply() can find the job */
    size_t max_body;
    struct engine engine;
    struct params params;
    struct negotiation negotiation;

    struct inflater inflater;
    size_t wire_bytes, body_bytes;
    bool is_sniffed;
    char prefix[SNIFF_BYTES]; /* the body's first bytes, which wait there until they are sniffed */
    const struct format *request_format, *reply_format;
    const struct decoder *decoder;
    struct buffer decoding;
    struct reply reply;
    size_t pieces_read;
};

bool refuse_large_body(struct error *error, const struct operation *operation, size_t max_body)
{
    return fail(error, TOO_LARGE,
                "the body, uncompressed, is over the limit of %zu bytes (--max-body); %s", max_body,
                operation->size_advice
                    ? operation->size_advice
                    : "cut the tensor by rows, and send each part with the same ranges or profile");
}

static bool choose_reply(struct task *task)
{
    struct job *job = (struct job *)task;
    job->reply_format =
        choose_reply_format(&job->negotiation, job->request_format, task->needs_all_members);
    task->wants_text = job->reply_format && job->reply_format->is_text;
    return job->reply_format;
}

static bool feed_decoder(struct job *job, struct bytes bytes)
{
    return job->decoder->feed(BUFFER_ITEMS(&job->decoding, struct decoding), bytes);
}

static bool open_decoder(struct job *job, const struct format *format)
{
    struct task *task = &job->task;
    job->request_format = format;
    bool has_path = format->path_decoder &&
                    (param_get(&job->params, P_INPUT_PATH) || param_get(&job->params, P_ID_PATH));
    job->decoder = has_path ? format->path_decoder : format->decoder;
    job->negotiation.has_ids = has_path && param_get(&job->params, P_ID_PATH);
    struct decoding *decoding =
        buffer_extend_zeroed(task->account, &job->decoding, job->decoder->state_bytes);
    if (!decoding)
        return false;
    *decoding = (struct decoding){task->account, &job->params, task->sink, job->engine.kernels};
    task->body_is_one_tensor = format->is_bare && !format->is_text;
    /* A bare body brings no parameter, but for the T that the type of its codes may imply. */
    bool is_final = has_path || job->negotiation.operation->is_for_files ||
                    (format->is_bare && !(format->states_dtype && job->params.reads_replies));
    /* No bytes are enough to begin a raw tensor, and so to find a bad axis before the upload. */
    return (!is_final || task_finalize_params(task)) && feed_decoder(job, bytes_of(""));
}

static struct job *open_job(const struct service *service, struct account *account,
                            struct buffer *storage, const struct request_head *head)
{
    struct job *job = BUFFER_ADD(account, storage, struct job);
    if (!job)
        return NULL;
    const struct operation *operation = head->operation;
    struct params *params = &job->params;
    job->max_body = service->max_body;
    job->engine = (struct engine){service->kernels, service->pool, head->stop};
    job->task = (struct task){account,
                              params,
                              head->profile_hold,
                              &job->engine,
                              .on_params_final = choose_reply,
                              .result = {.account = account}};
    job->task.body_bytes = bytes_trim(head->content_encoding).size ? 0 : head->length;
    job->negotiation = (struct negotiation){operation, .params = params};
    job->reply.kernels = service->kernels;
    job->reply.account = params->account = account;
    params->accepted = operation->params;
    params->inheritable = operation->inherits ? operation->inherits : operation->params;
    params->reads_replies = operation->reads_codes;

    /* Whatever the head alone decides is refused now, before the client sends its body. */
    bool ready = params_read_query(params, head->query) && check_query(params) &&
                 profile_attach(head->profile_hold, params) &&
                 read_content_type(&job->negotiation, head->content_type) &&
                 read_accept(&job->negotiation, head->accept) &&
                 inflater_open(&job->inflater, account, head->content_encoding) &&
                 operation->open(&job->task, operation) &&
                 (must_sniff(&job->negotiation) || open_decoder(job, job->negotiation.declared));
    return ready ? job : NULL;
}

/*
 * A body that is declared raw may yet prove to be a file, so its job cannot settle at the head.
 * A second job takes it at its word, to see whether a client that waits is worth asking for it.
 */
static bool check_raw_fits(const struct service *service, struct account *account,
                           const struct request_head *head)
{
    struct error error = {0};
    struct account scratch = {.budget = account->budget, .error = &error};
    struct buffer storage = {0};
    struct job *trial = open_job(service, &scratch, &storage, head);
    if (trial && !param_get(&trial->params, P_TENSOR))
        open_decoder(trial, &raw_format);
    account_close(&scratch);
    return error.code != TOO_LARGE || fail(account->error, TOO_LARGE, "%s", error.message);
}

struct job *job_open(const struct service *service, struct account *account, struct buffer *storage,
                     const struct request_head *head)
{
    struct job *job = open_job(service, account, storage, head);
    bool is_raw = job && job->negotiation.declared == &raw_format;
    return !is_raw || !head->expects_continue || check_raw_fits(service, account, head) ? job
                                                                                        : NULL;
}

/* Of the prefix, the first `held_back` bytes came in earlier pieces, and are fed now. */
static bool sniff_and_open(struct job *job, size_t prefix_size, size_t held_back)
{
    job->is_sniffed = true;
    const struct format *format =
        sniff_format(&job->negotiation, (struct bytes){job->prefix, prefix_size});
    return format && (job->request_format || open_decoder(job, format)) &&
           feed_decoder(job, (struct bytes){job->prefix, held_back});
}

static bool decode(void *context, struct bytes bytes)
{
    struct job *job = context;
    struct error *error = job->task.account->error;
    size_t before = job->body_bytes;
    if ((job->body_bytes += bytes.size) > job->max_body)
        return refuse_large_body(error, job->negotiation.operation, job->max_body);
    if (!job->is_sniffed) {
        memcpy(job->prefix + before, bytes.data, min_size(bytes.size, SNIFF_BYTES - before));
        if (job->body_bytes < SNIFF_BYTES)
            return true;
        if (!sniff_and_open(job, SNIFF_BYTES, before))
            return false;
    }
    return feed_decoder(job, bytes) && check_not_stopped(&job->engine, error);
}

bool job_feed(struct job *job, struct bytes bytes)
{
    /* Compressed data may be a little larger than its contents, or go on and hold nothing. */
    if ((job->wire_bytes += bytes.size) > job->max_body + job->max_body / 8 + 1024)
        return refuse_large_body(job->task.account->error, job->negotiation.operation,
                                 job->max_body);
    return inflater_feed(&job->inflater, bytes, decode, job);
}

static bool finish_task(struct job *job)
{
    struct error *error = job->task.account->error;
    if (job->task.finish(&job->task) && !error->code)
        return check_not_stopped(&job->engine, error);
    /* Floats in the wrong byte order come out as NaN, or with a range that overflows. */
    if (job->request_format == &raw_format && !job->params.reads_replies &&
        (error->code == NON_FINITE_INPUT ||
         (error->code == INVALID_PARAMETER && !error->parameter[0])))
        error_append(
            error,
            ". If the values were ordinary, check that they are little-endian and of input_dtype");
    return false;
}

bool job_finish(struct job *job)
{
    struct task *task = &job->task;
    if (!inflater_end(&job->inflater) ||
        (!job->is_sniffed && !sniff_and_open(job, job->body_bytes, job->body_bytes)) ||
        !job->decoder->end(BUFFER_ITEMS(&job->decoding, struct decoding)) || !finish_task(job))
        return false;
    job->reply.media_type = job->reply_format->media_type;
    return job->reply_format->encoder->open(&job->reply, &task->result);
}

const struct reply *job_reply(const struct job *job)
{
    assert(job->reply.pieces.size);
    return &job->reply;
}

/* The piece that is being read, or null at the reply's end. */
static struct bytes *unread_piece(struct job *job)
{
    struct bytes *pieces = BUFFER_ITEMS(&job->reply.pieces, struct bytes);
    if (job->reply.continues) {
        if (!pieces->size)
            *pieces = job->reply_format->encoder->next(&job->reply);
        return pieces->size ? pieces : NULL;
    }
    for (; job->pieces_read < BUFFER_COUNT(&job->reply.pieces, struct bytes); job->pieces_read++)
        if (pieces[job->pieces_read].size)
            return &pieces[job->pieces_read];
    return NULL;
}

size_t job_read(struct job *job, char *out, size_t capacity)
{
    size_t size = 0;
    while (size < capacity) {
        struct bytes *piece = unread_piece(job);
        if (!piece)
            break;
        struct bytes front = bytes_take(piece, capacity - size);
        memcpy(out + size, front.data, front.size);
        size += front.size;
    }
    return size;
}

struct profile_totals job_profile_totals(const struct job *job)
{
    return job->task.profile_totals;
}

size_t job_values(const struct job *job)
{
    return job->task.values;
}
