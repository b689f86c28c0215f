#include "api/job.h"

#include "api/formats/json/read.h"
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
    job->reply_format = choose_reply_format(
        &job->negotiation, job->request_format ? job->request_format : job->negotiation.declared,
        task->grids);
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
    task->body_is_lines = format == &jsonl_format;
    /* A bare body brings no parameter, except that the type of its codes may imply T. */
    bool may_imply_type = format->states_dtype && job->params.reads_replies;
    bool params_are_final = has_path || (format->is_bare && !may_imply_type);
    if (params_are_final && !task_finalize_params(task))
        return false;
    /* An empty feed begins a raw tensor, so that a bad axis is refused before the upload. */
    return feed_decoder(job, bytes_of(""));
}

/* Refuses whatever the head alone shows to be wrong, before the client sends its body. */
static bool read_head(struct job *job, const struct request_head *head)
{
    struct params *params = &job->params;
    if (!params_read_query(params, head->query))
        return false;
    if (!check_query(params))
        return false;
    if (!profile_attach(head->profile_hold, params))
        return false;
    if (!read_content_type(&job->negotiation, head->content_type))
        return false;
    if (!read_accept(&job->negotiation, head->accept))
        return false;
    if (!inflater_open(&job->inflater, job->task.account, head->content_encoding))
        return false;
    if (!head->operation->open(&job->task, head->operation))
        return false;
    if (head->operation->is_for_files && !task_finalize_params(&job->task))
        return false;
    if (must_sniff(&job->negotiation))
        return true; /* the body's first bytes will choose the decoder */
    return open_decoder(job, job->negotiation.declared);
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
                              .choose_reply = choose_reply,
                              .result = {.account = account}};
    job->task.body_bytes = bytes_trim(head->content_encoding).size ? 0 : head->length;
    job->negotiation = (struct negotiation){operation, .params = params};
    job->reply.kernels = service->kernels;
    job->reply.account = params->account = account;
    params->accepted = operation->params;
    params->inheritable = operation->inherits ? operation->inherits : operation->params;
    params->reads_replies = operation->reads_codes;

    return read_head(job, head) ? job : NULL;
}

/*
 * Refuses a raw upload that is too large before the client gets its 100 Continue. The real job
 * cannot tell yet, since a body that is declared raw may turn out to be an npy or safetensors file.
 * So a throwaway job assumes that it is raw, and only its TOO_LARGE error counts.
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
    if (error.code == TOO_LARGE)
        return fail(account->error, TOO_LARGE, "%s", error.message);
    return true;
}

struct job *job_open(const struct service *service, struct account *account, struct buffer *storage,
                     const struct request_head *head)
{
    struct job *job = open_job(service, account, storage, head);
    if (!job)
        return NULL;
    bool is_raw = job->negotiation.declared == &raw_format;
    if (is_raw && head->expects_continue && !check_raw_fits(service, account, head))
        return NULL;
    return job;
}

/*
 * Finds the format from the body's first bytes, and opens its decoder. Then feeds it the first
 * `held_back` bytes of the prefix, which came before the piece that the caller is about to feed.
 */
static bool sniff_and_open(struct job *job, size_t prefix_size, size_t held_back)
{
    job->is_sniffed = true;
    const struct format *format =
        sniff_format(&job->negotiation, (struct bytes){job->prefix, prefix_size});
    if (!format)
        return false;
    if (!revise_reply_format(&job->negotiation, format, &job->reply_format))
        return false;
    if (format->is_text && has_path_by_profile(&job->params) &&
        is_plain_json(&job->params, (struct bytes){job->prefix, prefix_size}))
        job->params.inheritable &= ~(BIT(P_INPUT_PATH) | BIT(P_ID_PATH));
    if (!job->request_format && !open_decoder(job, format))
        return false;
    return feed_decoder(job, (struct bytes){job->prefix, held_back});
}

static bool decode(void *context, struct bytes bytes)
{
    struct job *job = context;
    struct error *error = job->task.account->error;
    size_t before = job->body_bytes;
    job->body_bytes += bytes.size;
    if (job->body_bytes > job->max_body)
        return refuse_large_body(error, job->negotiation.operation, job->max_body);
    if (!job->is_sniffed) {
        memcpy(job->prefix + before, bytes.data, min_size(bytes.size, SNIFF_BYTES - before));
        if (job->body_bytes < SNIFF_BYTES)
            return true;
        if (!sniff_and_open(job, SNIFF_BYTES, before))
            return false;
    }
    if (!feed_decoder(job, bytes))
        return false;
    return check_not_stopped(&job->engine, error);
}

bool job_feed(struct job *job, struct bytes bytes)
{
    /* Compressed data may be a little larger than its contents, but must not go on for ever. */
    job->wire_bytes += bytes.size;
    if (job->wire_bytes > job->max_body + job->max_body / 8 + 1024)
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
    bool is_raw_floats = job->request_format == &raw_format && !job->params.reads_replies;
    bool blames_values = error->code == NON_FINITE_INPUT ||
                         (error->code == INVALID_PARAMETER && !error->parameter[0]);
    if (is_raw_floats && blames_values)
        error_append(
            error,
            ". If the values were ordinary, check that they are little-endian and of input_dtype");
    return false;
}

bool job_finish(struct job *job)
{
    struct task *task = &job->task;
    if (!inflater_end(&job->inflater))
        return false;
    if (!job->is_sniffed && !sniff_and_open(job, job->body_bytes, job->body_bytes))
        return false;
    if (!job->decoder->end(BUFFER_ITEMS(&job->decoding, struct decoding)))
        return false;
    if (!finish_task(job))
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

struct profile_use job_profile_use(const struct job *job)
{
    return job->task.profile_use;
}

size_t job_values(const struct job *job)
{
    return job->task.values;
}
