/* The header of a new GGUF file, and the places of its tensors. */
#pragma once

#include "api/formats/gguf/types.h"
#include "api/model/container.h"

const struct gguf_type *type_of_step(const struct step *);
size_t gguf_output_bytes(const struct step *, enum output);
bool lay_out_gguf(const struct model_plan *, struct file_layout *);

/* Refuses --metadata that would harm the model, and cuts the steps into any parts. */
bool plan_gguf_files(struct model_plan *);
