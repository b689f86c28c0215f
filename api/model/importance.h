/*
 * An importance matrix has each column's mean squared input. This finds the row for each matrix of
 * a plan in such a file: llama.cpp's in GGUF, or safetensors with a vector for each module.
 */
#pragma once

#include "api/model/plan.h"

/* Refuses a file that is damaged, or that is for another model. */
bool assign_importance(struct model_plan *);
