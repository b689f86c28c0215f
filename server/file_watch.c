#include "server/file_watch.h"

#include <sys/stat.h>

#include "api/base/clock.h"

/* A writer that is not atomic gets this long to finish, so that half a token is never taken. */
#define QUIET_TIME (2 * SECOND)
/* A failure may end without a change to the file, as when memory or descriptors were short. */
#define RETRY_INTERVAL (5 * SECOND)

static uint64_t stamp_of(const char *const *paths)
{
    uint64_t stamp = 1;
    for (; *paths; paths++) {
        struct stat status;
        /* A pipe's times change as it is used, yet it cannot be read again. */
        if (stat(*paths, &status) || !S_ISREG(status.st_mode))
            status = (struct stat){0};
        const uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                  (uint64_t)status.st_ctim.tv_sec,
                                  (uint64_t)status.st_ctim.tv_nsec};
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            stamp = (stamp ^ facts[i]) * 0x100000001b3; /* FNV's prime */
    }
    return stamp;
}

bool file_watch_is_due(struct file_watch *watch, const char *const *paths, enum occasion occasion)
{
    int64_t now = clock_now();
    uint64_t stamp = stamp_of(paths);
    if (stamp != watch->seen_stamp) {
        watch->seen_stamp = stamp;
        watch->seen_since = now;
    }
    watch->is_retrying = occasion == ON_POLL && stamp == watch->read_stamp;
    if (occasion == ON_POLL && now - watch->seen_since < QUIET_TIME)
        return false;
    if (watch->is_retrying && (!watch->is_failing || now - watch->read_at < RETRY_INTERVAL))
        return false;
    watch->read_stamp = stamp;
    watch->read_at = now;
    return true;
}

bool file_watch_changed_during_read(const struct file_watch *watch, const char *const *paths,
                                    enum occasion occasion)
{
    return occasion == ON_POLL && stamp_of(paths) != watch->read_stamp;
}
