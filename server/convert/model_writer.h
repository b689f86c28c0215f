/* Runs the driver over a whole model, and writes the files that its container lists. */
#pragma once

#include "api/model/container.h"
#include "api/model/driver.h"
#include "server/convert/target.h"
#include "server/convert/watch.h"

/* It starts zeroed. */
struct model_writer {
    struct model_files files;
    struct output_sink sink;
    struct driver driver;
    const struct target_folder *target;
    size_t weight_bytes; /* of all files of weights, with their headers */

    /* Of the file that is being written. */
    const struct file_layout *layout;
    struct target_file file;
    pthread_mutex_t writing;
};

/* The target is null for a dry run. */
bool write_model(struct model_writer *, const struct model_plan *, const struct target_folder *,
                 struct watch *);
