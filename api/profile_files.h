/* Loading profiles from a folder of NAME.json files. */
#pragma once

#include "api/params/profiles.h"

/* A null folder has none. On failure the set's `error` says why; profiles_free() always follows. */
bool profiles_load(struct profiles *, const char *folder);
void profiles_free(struct profiles *);
