#pragma once

#include "tests/support/call.h"

/* Visits a good request for every operation, mode and format, on a matrix of this many rows. */
void each_sample(size_t rows, void (*visit)(struct call, void *context), void *context);
