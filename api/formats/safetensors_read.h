#pragma once

#include "api/formats/format.h"

/* Gives its sink the header as an index, and then the bytes of each tensor that the sink wants. */
extern const struct decoder safetensors_decoder;
