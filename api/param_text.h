/* The spellings of a parameter's value. */
#pragma once

#include "api/buffer.h"
#include "api/param_table.h"

/* Undoes percent-encoding and reads a plus as a space, in place. */
struct bytes url_decode(char *text, size_t size);

bool is_no_value(enum param, struct bytes text);
/* Sets `number`, or appends to `list`, as the parameter's kind asks. */
bool parse_param(struct account *, enum param, struct bytes text, double *number,
                 struct buffer *list);
