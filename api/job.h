/*
 * One request, from bytes to bytes:
 *
 *     inflate -> decoder -> intake -> operation -> result -> encoder
 *
 * A caller opens a job, feeds it the body in pieces of any size, finishes it, sends the reply, and
 * closes it. One thread at a time may use a job.
 */
#pragma once

#include "api/formats/format.h"
#include "api/inflate.h"
#include "api/intake.h"
#include "api/ops/operation.h"
#include "api/params.h"
#include "api/quantizer.h"
#include "api/result.h"

/* What all jobs share. */
struct service {
    const struct kernels *kernels;
    struct pool *pool;
    struct budget *budget;
    const struct profiles *profiles;
    size_t max_body;
};

struct request_head {
    const struct operation *operation;
    char *query; /* may be null; it is decoded in place */
    struct bytes content_type, content_encoding, accept;
    const atomic_bool *stop; /* may be null; set it to abandon the work */
};

enum { MAX_REPLY_HEADERS = 4, MAX_REPLY_PIECES = 4 };

/* It borrows from its job. */
struct reply {
    const char *media_type;
    size_t header_count, piece_count;
    struct reply_header {
        const char *name;
        char value[SHAPE_TEXT_BYTES];
    } headers[MAX_REPLY_HEADERS];
    struct bytes pieces[MAX_REPLY_PIECES];
    bool continues; /* the body goes on after its one piece; read all of it with job_read() */
};

struct job {
    const struct service *service;
    const struct operation *operation;
    struct engine engine;
    struct account *account;
    struct error *error;

    struct params params;
    const struct profile *profile;
    bool settled; /* the parameters are final, and checked */

    struct inflater inflater;
    size_t wire_bytes, body_bytes;
    char prefix[SNIFF_BYTES]; /* the body's first bytes, until they have told its format */
    const struct format *declared_format, *request_format, *reply_format;
    unsigned preferences[MAX_FORMATS];

    struct intake intake;
    struct quantizer quantizer;
    size_t first_non_finite;
    struct buffer output, decoder_state, operation_state, encoder_state;
    struct result result;
    struct reply reply;
};

/*
 * The job's memory comes from the account, which gets the error of any step that fails. After a
 * failure, or the reply's last byte, account_close() is what frees the job.
 */
struct job *job_open(const struct service *, struct account *, struct buffer *home,
                     const struct request_head *);
bool job_feed(struct job *, struct bytes);
/* On success the reply is ready, and nothing can fail any more. */
bool job_finish(struct job *);
/* Returns 0 at the end of a reply that continues. */
size_t job_read(struct job *, char *out, size_t capacity);

/* For decoders: attaches the profile that the parameters name so far, if any. */
bool job_find_profile(struct job *);
/* For decoders and the intake: declares the parameters final, and checks them, once. */
bool job_settle(struct job *);
/* Fails once the job has been told to stop, after which nothing that the engine made is valid. */
bool job_is_wanted(struct job *);
bool refuse_large_body(struct error *, size_t max_body);
