/*
 * A plan says what becomes of each tensor of a source, before any weight is read. planner.h makes
 * it, driver.h carries it out, and a container gives its results their names and places.
 */
#pragma once

#include "api/model/families/family.h"
#include "api/model/sources/widened.h"
#include "api/params/params.h"
#include "engine/codecs/encode.h"

/* What a step makes. The first three are its codec's parts. */
enum output {
    OUTPUT_CODES = CODES,
    OUTPUT_SCALES = SCALES,
    OUTPUT_ZERO_POINTS = ZERO_POINTS,
    OUTPUT_GLOBAL_SCALE,
    OUTPUT_SHAPE,
    OUTPUTS
};

/* What becomes of one tensor. */
struct step {
    const struct source_tensor *tensor;
    bool is_ignored, is_targeted, is_overridden; /* by the user's patterns */
    bool has_importance;
    bool lacks_some_importance;  /* for an expert, or for a column */
    const char *reason;          /* why it is copied; null if it is converted */
    const struct scheme *scheme; /* this and the format are set if it is converted */
    struct matrix_format format;
    struct step *next_fused; /* in a ring of those that share a global scale */

    /* The driver's progress. */
    float peak; /* the greatest magnitude in its first `rows_in_peak` rows */
    size_t rows_in_peak;
    size_t done; /* rows that are converted, or bytes that are copied */
    struct weight_loss loss;
};

struct steps {
    struct step *first;
    size_t count;
};

/* The owner sets the members up to the gap, and zeroes the rest. */
struct model_plan {
    struct account *account;
    const struct params *params;
    const struct engine *engine;
    bool prefers_gguf;               /* for BF16, which fits both containers */
    const struct source *importance; /* may be null */
    const char *importance_name;     /* of its file, with no folder */

    const struct scheme *scheme;
    const struct container *container;
    bool writes_only_floats; /* by its scheme and its overrides, so any quantized source will do */
    size_t group_size;
    const struct family *family;
    /* The stored tensors, widened, and with their experts arranged as the result needs them. */
    const struct source *source;
    struct widened_source widened;
    struct derived_source arranged;
    struct steps steps; /* one for each tensor, in the order of their numbers */
    bool targets_head;  /* lm_head, which may be in a shard that the source lacks */
    /* The user's expressions that a loader can be given as they are, each with a NUL after it. */
    struct buffer ignore_expressions;
    struct buffer notes; /* lines that say how the result will differ from its source */
    struct buffer step_storage;
    struct buffer gguf_storage, gguf_keys; /* for a folder that is seen as GGUF */
};

static inline bool is_converted(const struct step *step)
{
    return !step->reason;
}

static inline bool needs_peak(const struct step *step)
{
    return is_converted(step) && step->format.codec->global_scale;
}

static inline struct bytes step_module(const struct step *step)
{
    return module_of(step->tensor->entry.name);
}

/* The tensor that a step's was cut from or renamed from, such as a stack of experts. Else null. */
static inline const struct source_tensor *origin_of(const struct model_plan *plan,
                                                    const struct step *step)
{
    if (plan->source != &plan->arranged.source ||
        !recipe_of(&plan->arranged, step->tensor)->input_count)
        return NULL;
    const struct source_tensor *input = inputs_of(&plan->arranged, step->tensor)->tensor;
    return strcmp(input->entry.name, step->tensor->entry.name) ? input : NULL;
}

static inline bool is_expert(const struct step *step)
{
    return experts_of(step_module(step)).size;
}

static inline struct step *step_of(const struct model_plan *plan,
                                   const struct source_tensor *tensor)
{
    return tensor ? &plan->steps.first[tensor->number] : NULL;
}

/* The steps in the order of their tensors' names. */
static inline struct step *step_by_name(const struct model_plan *plan, size_t place)
{
    return step_of(plan, source_tensors(plan->source)[place]);
}

static inline struct steps steps_of_shard(const struct model_plan *plan, const struct shard *shard)
{
    return (struct steps){shard->count ? step_of(plan, shard->tensors) : plan->steps.first,
                          shard->count};
}

/* The schemes that some steps are converted to, with a bit for each. */
static inline unsigned schemes_of_steps(struct steps steps)
{
    unsigned used = 0;
    for (const struct step *step = steps.first; step < steps.first + steps.count; step++)
        if (is_converted(step))
            used |= scheme_bit(step->scheme);
    return used;
}

/* 0 where a block is a whole row. */
static inline size_t block_columns_of(const struct model_plan *plan, const struct scheme *scheme)
{
    return scheme->block_columns == GROUP_SIZE ? plan->group_size : scheme->block_columns;
}
