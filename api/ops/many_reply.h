/* The reply that the results of many tensors are joined into: a safetensors file, or JSON. */
#pragma once

#include "api/formats/file_builder.h"
#include "api/ops/operation.h"
#include "api/ops/roster.h"

/* The owner sets the first three members and the builder's account, and zeroes the rest. */
struct many_reply {
    struct task *task;
    const struct operation *operation;
    const struct roster *roster;
    struct file_builder builder;
    struct buffer text;
};

/* Copies what it needs of a tensor's result, with the help of that result's account. */
bool many_reply_add(struct many_reply *, const struct named_tensor *, const struct result *);
/* Fills the task's result. */
bool many_reply_finish(struct many_reply *);
