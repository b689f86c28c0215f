/* The task for one of a request's many tensors. */
#pragma once

#include "api/ops/operation.h"

/* Starts zeroed, and serves one tensor after another. */
struct subtask {
    struct task task; /* first, so that a hook can find the rest */
    struct task *whole;
    struct params params;
    struct account account;
    struct buffer preallocated, column_sums; /* on the whole request's account */
};

/* The request's parameters must be final. The subtask starts with those, and may get more. */
bool subtask_open(struct subtask *, struct task *whole, const struct operation *);
/* Fills the subtask's result, and adds its counts to the whole request's. */
bool subtask_finish(struct subtask *);
void subtask_close(struct subtask *);
