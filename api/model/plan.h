/*
 * A plan says what becomes of each tensor of a source, before any is converted. planner.h makes
 * it, driver.h carries it out, and a container gives its results their names and places.
 */
#pragma once

#include "api/model/families/family.h"
#include "api/model/sources/derived.h"
#include "api/params/params.h"
#include "engine/codecs/encode.h"
#include "engine/codecs/feedback.h"

/* What a step makes. The first three are its codec's parts. */
enum output {
    OUTPUT_CODES = CODES,
    OUTPUT_SCALES = SCALES,
    OUTPUT_ZERO_POINTS = ZERO_POINTS,
    OUTPUT_GLOBAL_SCALE,
    OUTPUT_SHAPE,
    OUTPUTS
};

/* A scheme is a rule that gives each tensor a type. Most tensors get its main one. */
struct scheme {
    const char *name;
    const char *main_type; /* null if that has the scheme's name */
    const char *other_name;
    unsigned number; /* by which the container's files name it */
    bool needs_importance;
};

/* What becomes of one tensor. */
struct step {
    const struct source_tensor *tensor;
    bool is_ignored, is_targeted, is_overridden; /* by the user's patterns */
    bool is_measured;                            /* the importance has data for it */
    bool has_directions;                         /* of its inputs, in that file */
    bool lacks_some_importance;                  /* for an expert, or for a column */
    const char *reason;                          /* why it is copied; null if it is converted */
    const struct tensor_type *type; /* this and the format are set if it is converted */
    struct matrix_format format;
    const struct step *next_fused; /* in a ring of those that share a global scale; or null */
};

struct steps {
    struct step *first;
    size_t count;
};
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare
#define FOR_EACH_STEP(step, steps) \
    for (struct step *step = (steps).first; step < (steps).first + (steps).count; step++)
// NOLINTEND(bugprone-macro-parentheses)

/* The owner sets the members up to the gap, and zeroes the rest. A finished plan never changes. */
struct model_plan {
    struct account *account;
    const struct params *params;
    const struct engine *engine;
    const char *target;                   /* the result's path; may be null */
    const struct source *importance;      /* may be null */
    const char *importance_name;          /* of its file, with no folder */
    const struct adapter_folder *adapter; /* may be null */
    size_t size;              /* the most bytes of the result, in place of a scheme; or 0 */
    size_t part_bytes;        /* the most in one file of a split result; 0 for no split */
    struct bytes metadata;    /* texts such as general.name=NAME, each with a NUL after it */
    struct writer *unmatched; /* gets the patterns that match nothing; may be null */

    const struct container *container;
    const struct scheme *scheme;
    const struct tensor_type *type; /* the scheme's main one */
    size_t group_size;
    const struct family *family;
    /* The stored tensors, widened, named and arranged as the result needs them. */
    const struct source *source;
    struct source_chain chain;
    struct steps steps;  /* one for each tensor, in the order of their numbers */
    struct buffer notes; /* lines that say how the result will differ from its source */
    struct buffer
        part_ends; /* for each file of a split result, the number of the step after its last */
    struct buffer step_storage, details; /* the second is the container's own */
};

static inline bool is_converted(const struct step *step)
{
    return !step->reason;
}

static inline bool uses_importance(const struct step *step)
{
    return step->format.searches && step->is_measured;
}

/* Follows any change of the step's format, or of what is known of its inputs. */
static inline void decide_on_feedback(struct step *step)
{
    step->format.feeds_back = step->has_directions && gains_by_feedback(&step->format);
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
    return origin_in(plan->source, step->tensor);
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

/* 0 where a block is a whole row. */
static inline size_t block_columns_of(const struct model_plan *plan, const struct tensor_type *type)
{
    return type->block_columns == GROUP_SIZE ? plan->group_size : type->block_columns;
}
