/*
 * A loader takes every linear layer that the configuration's `ignore` does not name for a quantized
 * one. It goes by its own names, which are often not the file's, so the list has expressions too.
 */
#pragma once

#include "api/base/document.h"
#include "api/model/plan.h"

/* Appends the JSON array for these steps of a plan. */
void write_ignore_list(const struct model_plan *, struct steps, struct document *);
