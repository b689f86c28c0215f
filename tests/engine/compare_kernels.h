#pragma once

#include "engine/kernels/kernels.h"

/* Holds every kernel of a table against the scalar reference. Prints and counts the differences. */
size_t compare_kernels(const struct kernels *);
