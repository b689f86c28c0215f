/* GGUF as a container: one file, with the source's keys and its tensors in their order. */
#pragma once

#include "api/formats/gguf_types.h"
#include "api/model/containers/container.h"

/* The type that a step's tensor is stored in. */
const struct gguf_type *gguf_type_of_step(const struct step *);
