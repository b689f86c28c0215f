#pragma once

#include "api/base/text.h"

/* The OpenAPI description. Tests hold it against the tables of routes and parameters. */
struct bytes openapi_json(void);
