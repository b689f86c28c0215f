/* The file that measure writes: llama-imatrix's, with the further tensors of
 * api/model/importance.h. */
#pragma once

#include "server/measure/statistics.h"

bool write_statistics(const struct statistics *, struct session *);
