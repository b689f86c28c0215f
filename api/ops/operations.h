/* The table of operations. */
#pragma once

#include "api/ops/operation.h"

enum { OPERATIONS = 7 };
/* Null ends the list. */
extern const struct operation *const operations[OPERATIONS + 1];
