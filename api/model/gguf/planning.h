/* The part of making a plan that is particular to GGUF. */
#pragma once

#include "api/model/gguf/rules.h"

bool plan_gguf(struct model_plan *);
/* Gives Q4_K to a matrix whose type needs importance that the file lacks. */
bool raise_unmeasured_to_q4_k(struct model_plan *);
/* Gives each converted step its type by the plan's scheme. */
bool give_types(const struct model_plan *);
/* An override wins, and a type whose blocks do not divide a row gives way to one that fits. */
void give_type(const struct model_plan *, struct step *, const struct gguf_type *wanted);
