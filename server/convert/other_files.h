/* The files of a model's folder beside its shards: which are copied, and which are left out. */
#pragma once

#include "api/model/sources/adapter_folder.h"
#include "api/model/sources/folder.h"
#include "engine/pool.h"
#include "server/convert/target.h"

/* Paths within the folder, each with a NUL after it. It starts zeroed. */
struct other_files {
    const struct adapter_folder *adapter; /* whose tokenizer wins; the owner may set it */
    struct buffer copied;
    struct buffer left_out; /* a folder's path ends in a slash */
};

bool other_files_list(struct other_files *, const struct folder *);
bool other_files_copy(const struct other_files *, const struct folder *,
                      const struct target_folder *, const struct engine *);
