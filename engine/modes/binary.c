/* sentence-transformers' binary and ubinary: a bit for each value's sign. */
#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    (void)quantizer;
    return FORM_SIGNS;
}

const struct mode binary_mode = {.name = "BINARY", .bytes_only = true, .form = form};
