#include "api/job.h"

#include "api/negotiate.h"
#include "api/profiles.h"

bool refuse_large_body(struct error *error, size_t max_body)
{
    return fail(error, TOO_LARGE,
                "the body, uncompressed, is over the limit of %zu bytes (--max-body); cut the "
                "tensor by rows, and send each part with the same ranges or profile",
                max_body);
}

bool job_find_profile(struct job *job)
{
    if (job->profile || !param_get(&job->params, P_PROFILE))
        return true;
    job->profile =
        profiles_find(job->service->profiles, param_text(&job->params, P_PROFILE), job->error);
    job->params.profile = job->profile ? &job->profile->params : NULL;
    return job->profile;
}

bool job_settle(struct job *job)
{
    if (job->settled)
        return true;
    job->settled = true;
    override_profile(&job->params);
    return job_find_profile(job) && job->operation->check(job) && choose_reply_format(job);
}

static bool open_decoder(struct job *job, const struct format *format)
{
    job->request_format = format;
    return format && format->decoder->open(job);
}

struct job *job_open(const struct service *service, struct account *account, struct buffer *home,
                     const struct request_head *head)
{
    struct job *job = buffer_extend_zeroed(account, home, sizeof *job);
    if (!job)
        return NULL;
    const struct operation *operation = job->operation = head->operation;
    job->service = service;
    job->engine = (struct engine){service->kernels, service->pool, head->stop};
    job->account = job->params.account = account;
    job->error = account->error;
    job->first_non_finite = NO_INDEX;
    job->params.accepted = operation->params;
    job->params.inheritable = operation->inherits ? operation->inherits : operation->params;
    job->params.reads_replies = operation->reads_codes;

    /* Whatever the head alone decides is refused now, before the client sends its body. */
    bool ready =
        (!head->query || params_read_query(&job->params, head->query, strlen(head->query))) &&
        check_query(&job->params) && job_find_profile(job) &&
        read_content_type(job, head->content_type) && read_accept(job, head->accept) &&
        inflater_open(&job->inflater, account, head->content_encoding) &&
        (must_sniff(job) || open_decoder(job, job->declared_format));
    return ready ? job : NULL;
}

static bool sniff_and_open(struct job *job, size_t prefix_size, size_t held_back)
{
    return open_decoder(job, sniff_format(job, (struct bytes){job->prefix, prefix_size})) &&
           job->request_format->decoder->feed(job, (struct bytes){job->prefix, held_back});
}

bool job_is_wanted(struct job *job)
{
    return !engine_stopped(&job->engine) ||
           fail(job->error, OVERLOADED, "the request was abandoned before it was done");
}

static bool decode(void *context, struct bytes bytes)
{
    struct job *job = context;
    size_t before = job->body_bytes;
    if ((job->body_bytes += bytes.size) > job->service->max_body)
        return refuse_large_body(job->error, job->service->max_body);
    if (!job->request_format) {
        memcpy(job->prefix + before, bytes.data, min_size(bytes.size, SNIFF_BYTES - before));
        if (job->body_bytes < SNIFF_BYTES)
            return true;
        if (!sniff_and_open(job, SNIFF_BYTES, before))
            return false;
    }
    return job->request_format->decoder->feed(job, bytes) && job_is_wanted(job);
}

bool job_feed(struct job *job, struct bytes bytes)
{
    /* Data that does not compress grows a little, and an endless run of empty blocks must end. */
    size_t max_body = job->service->max_body;
    if ((job->wire_bytes += bytes.size) > max_body + max_body / 8 + 1024)
        return refuse_large_body(job->error, max_body);
    return inflater_feed(&job->inflater, bytes, decode, job);
}

static bool check_finite(struct job *job)
{
    return job->first_non_finite == NO_INDEX ||
           fail(job->error, NON_FINITE_INPUT,
                "the input is NaN%s at position %zu; remove it, or pass non_finite=clamp to count "
                "NaN as 0 and saturate infinity",
                job->quantizer.from_data ? " or infinite as a float32" : "", job->first_non_finite);
}

bool job_finish(struct job *job)
{
    if (!inflater_end(&job->inflater) ||
        (!job->request_format && !sniff_and_open(job, job->body_bytes, job->body_bytes)) ||
        !job->request_format->decoder->end(job) || !intake_close(job) || !check_finite(job) ||
        !job->operation->finish(job) || !job_is_wanted(job))
        return false;
    /* A slow reader keeps the reply's memory only. */
    buffer_free(job->account, &job->intake.kept);
    buffer_free(job->account, &job->quantizer.forward);
    job->reply.media_type = job->reply_format->media_type;
    return job->reply_format->encoder->open(job);
}

size_t job_read(struct job *job, char *out, size_t capacity)
{
    struct bytes *piece = &job->reply.pieces[0];
    if (!piece->size)
        *piece = job->reply_format->encoder->next(job);
    struct bytes front = bytes_take(piece, capacity);
    memcpy(out, front.data, front.size);
    return front.size;
}
