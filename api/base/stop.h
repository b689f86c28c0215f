#pragma once

#include "api/base/error.h"
#include "engine/pool.h"

/* Refuses once the engine has been told to stop, as nothing that it has made since is valid. */
static inline bool check_not_stopped(const struct engine *engine, struct error *error)
{
    if (engine_stopped(engine))
        return fail(error, OVERLOADED, "the request was abandoned before it was done");
    return true;
}
