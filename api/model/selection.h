/* Chooses the tensors to convert: by the user's patterns, and then by the container's rules. */
#pragma once

#include "api/model/plan.h"
#include "api/params/patterns.h"

struct selector {
    /* Why a step is copied, or null. The user's `ignore` and `targets` are marked in it. */
    const char *(*reason_to_copy)(const struct model_plan *, const struct step *);
    /* Is told of each pattern. It may be null. */
    void (*note_pattern)(struct model_plan *, const struct pattern *, bool has_matched);
};

/* Gives each tensor a step, with a reason or a type. Refuses a pattern that has no effect. */
bool select_matrices(struct model_plan *, const struct selector *);
/* The reasons that hold in every container. Null if there is none. */
const char *common_reason_to_copy(const struct step *);

/* Whether a tensor is the two-dimensional `weight` of a module. */
static inline bool is_weight_matrix(const struct step *step)
{
    return step->tensor->entry.rank == 2 && is_weight_name(bytes_of(step->tensor->entry.name));
}
