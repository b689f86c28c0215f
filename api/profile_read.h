/* Making a profile from its JSON. */
#pragma once

#include "api/params/profile.h"

/* Returns it with one reference; or null, if no request could use it or the budget has no room. */
struct profile *profile_read(struct budget *, struct bytes name, struct bytes json, struct error *);
