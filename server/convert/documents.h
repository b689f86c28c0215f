/* The JSON files of the new folder: its configuration, its index and the report. */
#pragma once

#include "server/convert/target.h"

/* For a model whose shards have been converted. */
bool write_documents(const struct model *, const struct source_folder *,
                     const struct target_folder *);
