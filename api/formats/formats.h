/* The table of formats. */
#pragma once

#include "api/formats/format.h"

/* By `enum format_id`, which is also the order of preference; null ends the list. */
extern const struct format *const formats[FORMATS + 1];
