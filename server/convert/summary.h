/* What the command says when it has succeeded. */
#pragma once

#include "api/model/plan.h"
#include "server/convert/other_files.h"

/* The target is null after a dry run. */
void print_summary(const struct model_plan *, const struct other_files *,
                   const struct target_folder *);
