/* Little-endian values in row-major order, and nothing else. */
#include "api/job.h"

static bool decode_open(struct job *job)
{
    if (!job_settle(job))
        return false;
    enum dtype dtype = job->operation->reads_codes
                           ? job->quantizer.scheme.type
                           : (enum dtype)param_choice(&job->params, P_INPUT_DTYPE);
    return intake_open(job, (struct source){.dtype = dtype});
}

static bool decode_end(struct job *job)
{
    return job->body_bytes || job->intake.expected == 0 ||
           fail(job->error, MALFORMED_BODY,
                "the body is empty; send the values (with curl, --data-binary @FILE), or a shape "
                "with a 0 for an empty tensor");
}

static bool encode(struct job *job)
{
    reply_bare_output(job);
    return true;
}

const struct format raw_format = {
    .name = "raw",
    .media_type = "application/octet-stream",
    .is_bare = true,
    .decoder = &(const struct decoder){decode_open, intake_feed, decode_end},
    .encoder = &(const struct encoder){.open = encode},
};
