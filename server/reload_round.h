/* One look at the server's files, and the outcome. */
#pragma once

#include "server/file_watch.h"
#include "server/log.h"

struct reload_round {
    enum occasion occasion;
    struct log *log;
    size_t changes;           /* files that were taken up or removed */
    struct error first_error; /* of the failures that are new */
};

/* Records whether a watch's files could be used. They could if the error is not set. */
static inline void round_record(struct reload_round *round, struct file_watch *watch,
                                const struct error *error)
{
    watch->is_failing = error->code != NO_ERROR;
    round->changes += !watch->is_failing;
    if (!watch->is_failing || watch->is_retrying)
        return;
    if (!round->first_error.code)
        round->first_error = *error;
    if (round->occasion != AT_START)
        log_message(round->log, LOG_ERROR, "cannot_reload", "%s; what it held before stays in use",
                    error->message);
}
