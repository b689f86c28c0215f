/* The table of routes, and the pages that describe the server. */
#pragma once

#include "server/route.h"

/* The last route is "other", which has no method; an empty path ends the list. */
void routes_init(struct route routes[MAX_ROUTES]);
/* Never null. */
const struct route *routes_find(const struct route *routes, const char *path, const char **name);
