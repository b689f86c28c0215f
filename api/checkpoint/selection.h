/* Which tensors of a model are converted. In doubt one is left alone, which only costs bytes. */
#pragma once

#include "api/checkpoint/model.h"

/*
 * Gives each tensor its plan or its reason, or refuses a model that would not load rightly.
 * Patterns that match nothing are listed in `unmatched`, unless that is null.
 */
bool model_plan(struct model *, bool measures, struct writer *unmatched);
