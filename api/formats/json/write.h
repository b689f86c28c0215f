/* The two writers of text, which print a piece at a time as the client reads. */
#pragma once

#include "api/formats/format.h"

extern const struct encoder json_encoder, json_lines_encoder;
