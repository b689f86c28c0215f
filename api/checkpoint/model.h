/*
 * A checkpoint as its headers describe it: shards of tensors, and what becomes of each. The route
 * and the command both open a model, add its shards, plan it (selection.h), lay out each new shard
 * (layout.h), convert rows (rows.h), and describe the outcome (report.h).
 */
#pragma once

#include "api/params/params.h"
#include "api/tensor/sink.h"
#include "engine/weights/band.h"

/* The outputs of a converted tensor, after those that grow with its rows. A copy is its CODES. */
enum { GLOBAL_SCALE = PARTS, WEIGHT_SHAPE, OUTPUTS };

struct model_tensor {
    struct entry entry;
    const char *reason; /* why it is copied; null if it is converted */
    bool is_ignored, is_targeted;

    /* If it is converted. */
    struct matrix_plan plan;
    struct model_tensor *next_fused; /* a ring of those that share a global scale */
    float peak;
    struct weight_loss loss;

    const struct entry *outputs[OUTPUTS]; /* in the new shard; null for one that it does not have */
};

struct shard {
    struct model_tensor *tensors; /* in the order of their bytes */
    size_t count;
    struct metadata *metadata; /* with room for one more */
    size_t metadata_count;
    struct index output;
    struct buffer storage, output_storage, config;
};

/* The owner sets the first four members, and zeroes the rest. */
struct model {
    struct account *account;
    const struct params *params;
    const struct engine *engine;
    bool is_whole; /* it has every shard */

    const struct weight_scheme *scheme;
    size_t block_columns; /* 0 for a whole row */
    struct shard *shards;
    size_t shard_count;
    struct buffer shard_storage, by_name;
};

/* Checks the parameters. */
bool model_open(struct model *);
bool model_make_room(struct model *, size_t shard_count);
/* Copies what it needs of a shard's header. */
bool model_add_shard(struct model *, struct shard *, struct index);

/* After the last shard: sorts the tensors for the two below, and refuses a repeated name. */
bool model_sort(struct model *);
/* Null ends the list. */
struct model_tensor *const *model_tensors(const struct model *);
/* The tensor whose name is these parts joined, or null. */
struct model_tensor *model_find(const struct model *, struct bytes front, const char *middle,
                                const char *end);

/* Whether it has two dimensions, and is a module's weight. */
bool is_weight_matrix(const struct model_tensor *);
