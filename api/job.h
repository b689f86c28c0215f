/*
 * One request, from bytes to bytes. The job joins the links of a chain, and each knows only the
 * next:
 *
 *     inflater -> decoder -> the operation's sink -> result -> encoder
 *
 * A caller opens a job, feeds it the body in pieces of any size, finishes it, sends the reply, and
 * closes its account. One thread at a time may use a job.
 */
#pragma once

#include "api/formats/formats.h"
#include "api/ops/operations.h"

/* What all jobs share. */
struct service {
    const struct kernels *kernels;
    struct pool *pool;
    size_t max_body;
};

/* Borrowed until job_open() returns, but for the last two, which outlive the job. */
struct request_head {
    const struct operation *operation;
    struct bytes query, content_type, content_encoding, accept;
    size_t length;           /* of the body as announced, or 0 */
    bool expects_continue;   /* the client sends its body only after a 100 Continue */
    const atomic_bool *stop; /* may be null; set it to abandon the work */
    struct profile_hold *profile_hold;
};

struct job;

/*
 * The job lies in `storage`. All its memory comes from the account, which gets the error of any
 * step that fails. After a failure, or the reply's last byte, account_close() is what frees the
 * job.
 */
struct job *job_open(const struct service *, struct account *, struct buffer *storage,
                     const struct request_head *);
bool job_feed(struct job *, struct bytes);
/* On success the reply is ready, and nothing can fail any more. */
bool job_finish(struct job *);

/* These are for a job that has finished. */
const struct reply *job_reply(const struct job *);
/* Copies the next bytes of the reply's body. Returns 0 at its end. */
size_t job_read(struct job *, char *out, size_t capacity);
/* How many input values it has read. */
size_t job_values(const struct job *);
struct profile_use job_profile_use(const struct job *);

/* Sets the error for a body over --max-body, and returns false. */
bool refuse_large_body(struct error *, const struct operation *, size_t max_body);
