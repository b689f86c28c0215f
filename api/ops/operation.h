/* An operation turns the tensors of a body into a result. It knows no format or job. */
#pragma once

#include "api/ops/figures.h"
#include "api/params/profiles.h"
#include "api/tensor/result.h"
#include "api/tensor/sink.h"
#include "engine/pool.h"

/* Which grids the client does not know, without which `output` is useless. */
enum reply_grids {
    GRIDS_ARE_KNOWN, /* the client gave them, or a header can hold them */
    GRIDS_BY_ROW,
    GRIDS_BY_COLUMN,
    GRIDS_BY_SLICE,
    GRIDS_BY_BLOCK,
    GRIDS_BY_TENSOR, /* the reply has many tensors */
};

/* One operation at work on one request, with all that the operation may touch. The caller owns the
 * task and what the task points to. One thread at a time may use a task. */
struct task {
    /* From the caller. */
    struct account *account;
    struct params *params;
    struct profile_hold *profile_hold;
    const struct engine *engine;
    size_t body_bytes;       /* as announced; 0 if that is unknown */
    bool body_is_one_tensor; /* with a header of 64 KiB at most */
    bool body_is_lines;      /* JSON Lines, in which each row of codes may bring its grid */
    /* Called once the parameters are checked, and again if `grids` changes. It may refuse. */
    bool (*choose_reply)(struct task *);

    /* From the operation's open(). */
    struct sink *sink;
    bool (*check)(struct task *);     /* the parameters are final */
    bool (*finish)(struct task *);    /* the body was whole and good: fills the result */
    struct buffer state, outer_state; /* the second is for an operation that wraps another */

    bool params_are_final;
    enum reply_grids grids; /* from check() */
    bool wants_text;        /* from choose_reply(): the reply is JSON or JSON Lines */
    struct result result;
    size_t values;                  /* from finish(): how many it has read */
    struct profile_use profile_use; /* from finish(), in a quantize by profile */
    struct figures figures;         /* from finish(), in an evaluate */
};

/* Declares the parameters final, and has them checked. Only the first call does anything. */
bool task_finalize_params(struct task *);

struct operation {
    const char *name; /* its route is /v1/NAME */
    param_set params;
    param_set inherits; /* from a profile, if that is not the same set */
    bool reads_codes;   /* its input is a reply of quantize */
    bool answers_json;  /* its result has no `output` tensor */
    /* The body is a file of many tensors with no parameters, and the reply a file or a report. */
    bool is_for_files;
    const char *size_advice; /* for a body past the limit, if not to cut it by rows */
    bool (*open)(struct task *, const struct operation *);
    const struct tensor_hooks *hooks; /* for tensor_task_open() */
};

extern const struct operation quantize_operation, dequantize_operation,
    quantize_and_dequantize_operation, calibrate_operation, evaluate_operation,
    fake_quant_operation, quantize_checkpoint_operation;
