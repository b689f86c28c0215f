/* Which tensors of a plan are converted: the user's patterns first, and then the family's facts. */
#pragma once

#include "api/model/plan.h"

/*
 * Gives each step its reason or its scheme. It refuses a pattern that should convert something and
 * does not. Patterns of `ignore` that match nothing are listed in the writer, unless that is null.
 */
bool select_matrices(struct model_plan *, struct writer *unmatched);
/* Makes a step for each tensor of the plan's source. */
bool list_steps(struct model_plan *);

/* Whether the result must load there. By default that is every runtime that has the family. */
bool serves_runtime(const struct model_plan *, enum runtime);
/* Whether a tensor is the two-dimensional `weight` of a module. */
bool is_weight_matrix(const struct step *);
/* Whether it holds all experts of a layer, in three dimensions. */
bool is_stacked_experts(const struct model_plan *, const struct step *);
/* Whether it is a matrix, or a stack of them, in the numbered layers outside any tower. */
bool is_layer_weight(const struct model_plan *, const struct step *);
/* The step of one member of a step's fused set, or null if the source lacks it. */
struct step *fused_member(const struct model_plan *, const struct step *, struct bytes member);
