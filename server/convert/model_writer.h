/* Writes a converted model into the new folder: its shards, their index, config.json and the
 * report. */
#pragma once

#include "api/model/plan.h"
#include "api/model/sources/folder.h"
#include "server/convert/target.h"
#include "server/convert/watch.h"

/* Without a target, it only measures the loss. */
bool write_model(struct model_plan *, const struct folder *, const struct target_folder *,
                 struct watch *);
