/* Bodies that people send by mistake, and that would pass for raw values. */
#pragma once

#include "api/base/error.h"

/* Each function gets the first SNIFF_BYTES of a body, or all of a shorter body. */
/* Refuses a file or a form that we have no reader for, and says what to send in its place. */
bool check_not_foreign(struct error *, struct bytes prefix);
/* Whether it is text, such as CSV or JSON, and so no real floats. Codes can be any bytes. */
bool looks_like_text(struct bytes prefix);

/* What to send in place of a body whose Content-Type we do not read. */
const char *advice_for_type(struct bytes media_type);

#define TEXT_ADVICE "send the numbers as a JSON list, or as the file that np.save writes"
#define RAW_ADVICE \
    "for little-endian values with no header, send Content-Type: application/octet-stream"
