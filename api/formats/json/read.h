/* Reading JSON: a body, or a profile. */
#pragma once

#include "api/formats/format.h"

extern const struct decoder json_decoder;

/* Whether a body's start is that of a bare tensor or one of our objects, and not at input_path. */
bool is_plain_json(const struct params *, struct bytes prefix);

/* Reads an object of parameters with no input, as a profile is. */
bool json_read_params(struct params *, struct bytes text);
