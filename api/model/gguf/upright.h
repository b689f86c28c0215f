/* gpt-oss's stacks of experts, in the order and the blocks that GGUF has. Null means failure. */
#pragma once

#include "api/model/sources/derived.h"

/* Joins the codes and scales of MXFP4 into GGUF's blocks, with no loss. */
const struct source *repack_mxfp4(struct source_chain *, const struct source *);
/* Gives each stack in floats its outputs first, as codes have them already. */
const struct source *transpose_stacks(struct source_chain *, const struct source *);
