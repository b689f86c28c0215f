/*
 * A loader gives the main scheme to every linear layer that the configuration's `ignore`, or
 * another group's `targets`, does not name. It goes by its own names, which are often not the
 * file's, so these lists have expressions.
 */
#pragma once

#include "api/base/document.h"
#include "api/model/plan.h"

/* Appends the JSON array for some steps of a plan: a scheme's `targets`, or with null, `ignore`. */
void write_module_list(const struct model_plan *, struct steps, const struct tensor_type *,
                       struct document *);
