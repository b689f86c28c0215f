/*
 * Many tensors in one request. Each gets a task of its own, of the very operation that a lone
 * tensor gets, and that task's memory goes back once its result has joined the reply.
 */
#pragma once

#include "api/ops/operation.h"

/* An operation's open(). The body then shows whether it is one tensor or many. */
bool one_or_many_open(struct task *, const struct operation *);
