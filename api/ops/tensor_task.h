/* What the operations on one tensor share: picker -> intake -> their own hooks -> conversion. */
#pragma once

#include "api/ops/operation.h"
#include "api/tensor/conversion.h"
#include "api/tensor/intake.h"
#include "api/tensor/picker.h"

/* It lies in the task's `state`, as the first member of the operation's own state. */
struct tensor_task {
    struct consumer consumer;
    const struct tensor_hooks *hooks;
    struct task *task;
    struct picker picker;
    struct intake intake;
    struct conversion conversion;
    size_t output_bits; /* that each value adds to the reply; set by check() */
    struct shape grid_shape;
    struct row_style rows;
};

struct tensor_hooks {
    size_t state_bytes;
    /* The parameters are final: checks the conversion, and tells the intake whether to keep. */
    bool (*check)(struct tensor_task *);
    bool (*start)(struct tensor_task *); /* the layout is known */
    bool (*span)(struct tensor_task *, struct span);
    bool (*finish)(struct tensor_task *); /* every value has come, and is allowed */
};

bool tensor_task_open(struct task *, const struct operation *);

/* Tells the intake what the conversion needs. tensor_task_open() has it done after check(). */
void state_layout_needs(struct tensor_task *);

/* Hooks that several operations share. */
bool start_conversion(struct tensor_task *);
/* Converts a span at once, unless the intake keeps the values: then it only observes them. */
bool convert_or_observe(struct tensor_task *, struct span);
/* Converts all the values that convert_or_observe() has only observed. */
bool convert_kept(struct tensor_task *);

/* Members that several operations report. */
void report_output(struct tensor_task *, enum dtype, const struct shape *, enum encoding);
void report_float_output(struct tensor_task *, enum dtype);
/* One number for each slice or block, or a scalar, which a bare reply carries in `header`. */
void report_per_grid(struct tensor_task *, const char *name, const char *header, enum dtype,
                     const void *data);
void report_keyword(struct tensor_task *, enum param, size_t choice);
/* Repeats an integer parameter in the result, if the request or its profile gave it. */
void report_if_given(struct tensor_task *, enum param, const char *header);
/* An operation that reports this count must have the intake's summary sum the squares. */
bool counts_non_finite(const struct tensor_task *);
void report_non_finite_count(struct tensor_task *);
void report_name(struct tensor_task *);
