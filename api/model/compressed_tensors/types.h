/* The types of compressed-tensors, and what the rest of this folder asks of a plan's steps. */
#pragma once

#include "api/model/selection.h"
#include "engine/codecs/parts.h"

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that rows give them
struct stored_type {
    struct tensor_type base;
    const char *format;   /* its name in the configuration */
    enum dtype word_type; /* that the codes are stored in; in int32, a tensor gives their shape */
    const char *codes_suffix;   /* after "weight" */
    const char *scale_dtype;    /* for the configuration; null for the weights' own */
    bool quantizes_activations; /* to the codes' type, at run time */
};

/* The last has no codec. It is BF16, which only widens. */
extern const struct stored_type stored_types[];

static inline const struct stored_type *stored_type_of(const struct tensor_type *type)
{
    return (const struct stored_type *)type;
}

static inline bool only_widens(const struct model_plan *plan)
{
    return !plan->type->codec;
}

/* A set of quantized types, with a bit for each. */
typedef unsigned type_set;
static inline type_set type_bit(const struct tensor_type *type)
{
    return 1u << (stored_type_of(type) - stored_types);
}
/* By a list of names, or "all". */
type_set types_named(const char *words);
type_set types_of_steps(struct steps);
/* For a message: type_names(set).text */
struct quotation type_names(type_set);
/* The types in which a runtime loads an expert, or any other linear layer. */
type_set loadable_types(const struct family *, enum runtime, bool of_experts);

/* The plan's `details`. */
struct patterns_for_loaders {
    bool targets_head; /* lm_head, which may be in a shard that the source lacks */
    /* The user's expressions that a loader can be given as they are, each with a NUL after it. */
    struct buffer ignore_expressions;
};
#define PATTERNS_FOR_LOADERS(plan) BUFFER_ITEMS(&(plan)->details, struct patterns_for_loaders)

/* Whether the result must load there. By default that is every runtime that has the family. */
bool serves_runtime(const struct model_plan *, enum runtime);
/* Whether a tensor holds all experts of a layer, in three dimensions. */
bool is_stacked_experts(const struct model_plan *, const struct step *);
/* Whether it is a matrix, or a stack of them, in the numbered layers outside any tower. */
bool is_layer_weight(const struct model_plan *, const struct step *);
/* The step of one member of a step's fused set, or null if the source lacks it. */
struct step *fused_member(const struct model_plan *, const struct step *, struct bytes member);
