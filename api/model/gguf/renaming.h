/* Gives a folder's tensors the names, shapes and orders that llama.cpp reads, by a family's tables.
 */
#pragma once

#include "api/model/gguf/description.h"
#include "api/model/sources/derived.h"

/* Fills and finishes a link over the folder's floats. Refuses a tensor that is unknown, misshapen
 * or missing. */
bool rename_tensors(struct derived_source *, struct description *);
