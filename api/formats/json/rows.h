/* Somebody else's JSON, or JSON Lines: the rows at `input_path`, and ids at `id_path`. */
#pragma once

#include "api/formats/format.h"

extern const struct decoder json_path_decoder, json_lines_decoder;
