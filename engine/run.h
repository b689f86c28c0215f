/* Running a plan, on the pool where that pays. */
#pragma once

#include "engine/plan.h"

/* Below this many values, waking a worker can cost a plan more than it saves. */
enum { POOL_THRESHOLD = 1 << 22 };

/*
 * Writes a span's output at `out`, and returns whether it met a NaN, which counts as 0.
 * For FORM_SIGNS the span starts on a byte of the output, and ends on one or with the tensor.
 * A span of packed codes that starts at an odd index completes the byte before `out`.
 */
bool plan_run(const struct plan *, const struct engine *, struct span, void *out);
