/* An operation turns values into a result, and knows no format. */
#pragma once

#include "api/param_table.h"
#include "engine/dtype.h"

struct job;

struct operation {
    const char *name; /* its route is /v1/NAME */
    param_set params;
    param_set inherits; /* from a profile, if that is not the same set */
    bool reads_codes;   /* its input is a reply of quantize, in any type, and is not widened */
    bool answers_json;  /* its result has no `output` tensor */

    /* The parameters are final: checks them, and tells the intake its axis and whether to keep. */
    bool (*check)(struct job *);
    /* The layout is known. */
    bool (*start)(struct job *);
    /* The next values, in row-major order. */
    bool (*span)(struct job *, struct span);
    /* The body was whole and good: fills job->result. */
    bool (*finish)(struct job *);
};

enum { MAX_OPERATIONS = 8 };
/* Null ends the list. */
extern const struct operation *const operations[MAX_OPERATIONS + 1];
extern const struct operation quantize_operation, dequantize_operation,
    quantize_and_dequantize_operation, calibrate_operation, evaluate_operation;

/* Members that several operations report. */
void report_float_output(struct job *);
void report_keyword(struct job *, enum param, size_t choice);
void report_name(struct job *);
