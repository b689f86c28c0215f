#include "api/openapi.h"

#include "api/base/embed.h"

EMBED(openapi_text, "api/openapi.json");

struct bytes openapi_json(void)
{
    return bytes_of(openapi_text);
}
