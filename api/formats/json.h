#pragma once

#include "api/formats/format.h"
#include "api/params.h"

extern const struct decoder json_decoder;

/* Reads an object of parameters with no input, as a profile is. `scratch` holds the reader. */
bool json_read_params(struct params *, struct account *scratch, struct bytes text);
