/* Parameters from a URL's query. */
#pragma once

#include "api/params/params.h"

/* The query comes without its question mark. */
bool params_read_query(struct params *, struct bytes query);
