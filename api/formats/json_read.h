/* Reading JSON: a body, or a profile. */
#pragma once

#include "api/formats/format.h"

extern const struct decoder json_decoder;

/* Reads an object of parameters with no input, as a profile is. */
bool json_read_params(struct params *, struct bytes text);
