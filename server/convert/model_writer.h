/* Runs the driver over a whole model, and writes the results to files. */
#pragma once

#include "api/model/plan.h"
#include "api/model/sources/folder.h"
#include "server/convert/target.h"
#include "server/convert/watch.h"

/* The target is null for a dry run. The folder is not read if the target is one file. */
bool write_model(struct model_plan *, const struct folder *, const struct target_folder *,
                 struct watch *);
