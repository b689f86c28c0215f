/* What the command prints when it has succeeded. */
#pragma once

#include "server/convert/model_writer.h"
#include "server/convert/other_files.h"

void print_summary(const struct model_writer *, const struct other_files *);
