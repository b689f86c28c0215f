/* Moving bytes from the old folder to the new one, a piece at a time. */
#pragma once

#include "server/convert/target.h"
#include "server/convert/watch.h"

struct transfer {
    struct model *model; /* planned */
    const struct source_folder *source;
    struct target_folder *target; /* null to measure, and write nothing */
    struct watch *watch;
};

/* Converts every shard. Each thread reads, converts and writes one tensor at a time. */
bool transfer_shards(const struct transfer *);
bool transfer_other_files(const struct transfer *);
