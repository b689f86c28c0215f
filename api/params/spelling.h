/* The spellings of a parameter's value. */
#pragma once

#include "api/base/buffer.h"
#include "api/params/table.h"

/* Whether the text is a way to say that the parameter is not given. */
bool is_no_value(enum param, struct bytes text);
/* Sets `number`, or appends to `list`, as the parameter's kind asks. */
bool parse_param(struct account *, enum param, struct bytes text, double *number,
                 struct buffer *list);
