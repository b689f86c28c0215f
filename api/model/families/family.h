/*
 * What is known of a kind of model, and of how transformers and vLLM load it. All of it is data,
 * in table.c. A list of words is one string, with a space between them.
 */
#pragma once

#include "api/model/module_names.h"
#include "api/params/table.h"

extern const char *const runtime_titles[RUNTIMES];

struct runtime_facts {
    bool lacks_family;              /* it cannot run such a model even as floats */
    const char *unloadable;         /* the types that it fails to load, or "all" */
    const char *unloadable_experts; /* those that it fails to load this family's experts in */
    bool keeps_experts_apart; /* in a quantized model, it has a linear layer for each of them */
    const char *floats;       /* endings of linear layers that it can only take as floats */
    /* Endings of those whose last row of blocks may be short. */
    const char *short_blocks;
};

/* A 3-D tensor with a matrix for each of a layer's experts. */
struct stack {
    const char *ending;   /* of its name */
    const char *matrices; /* the parts that one expert's matrix is cut into, by their names */
};

/* A layer has one stack for its experts' gate and up, and one for their down. */
enum { STACK_IN, STACK_OUT, STACKS };
struct stack_pair {
    struct stack of[STACKS];
};

/* Of a stack's last two dimensions. A linear layer has its outputs first. */
enum axis_order { OUTPUTS_FIRST, INPUTS_FIRST, EITHER_FIRST };

enum { STACK_SPELLINGS = 2 }; /* the most ways in which one family's stacks are named */

/* A member that is left out means "as in the plain decoder". */
struct family {
    const char *name;
    const char *model_types; /* as config.json has them */
    const char *linear;      /* endings of its linear layers, beyond the plain decoder's */
    /* Pairs file=loader, where a loader has another name for some parts of a module's name. */
    const char *renames;
    /* The names that its experts may be stacked under. The first is the published one. */
    const struct stack_pair *stacks[STACK_SPELLINGS];
    enum axis_order stack_order;
    bool needs_stacks; /* as floats, its experts load only when they are stacked */
    bool has_experts;
    bool is_multimodal;           /* its text_config may name the family of its language model */
    bool converts_towers;         /* they are the model itself, as in CLIP */
    bool refuses_unknown_tensors; /* any other matrix means that the model is not of this family */
    struct runtime_facts in[RUNTIMES];
};

/* A null name ends the list. */
extern const struct family families[];
/* For a model_type that no family has, at the top or in text_config; and for none at all. */
extern const struct family unknown_family, unknown_text_family, untyped_family;

/* Matrices that vLLM joins into one. They need one scheme, and in NVFP4 one global scale. */
enum { MAX_FUSED = 3 };
struct fused_set {
    const char *members, *fused_name;
};
extern const struct fused_set fused_sets[]; /* null members end it */

/* What holds for every family. */
extern const struct common_facts {
    const char *linear;            /* endings of the plain decoder's linear layers */
    const char *tower_words;       /* in the names of the parts beside the language model */
    const char *head_words;        /* in those of the embeddings and heads, outside the layers */
    const char *embeddings;        /* endings of tables that are no linear layer */
    const char *stacked_experts;   /* words in the names of experts that share a 3-D tensor */
    const char *wrappers;          /* first parts of a name that loaders add, drop or reorder */
    const char *quantized_marks;   /* endings of tensors that only a quantized model has */
    const char *dropped_in_towers; /* a part of a name that transformers leaves out */
    const char *siglip_towers; /* model types of towers that transformers cannot load in these: */
    const char *unloadable_in_siglip;
    const char *loaders_wrappers;             /* prefixes of "layers" in loaders; one is empty */
    const char *unloadable_experts[RUNTIMES]; /* where a runtime merges experts */
    const char *load_beside_float_experts;    /* the types in which transformers finds those too */
} common_facts;

/* Letter case does not matter. Null if there is none. */
const struct family *family_of(struct bytes model_type);

/* What a training library has left in a tensor's name, and the way out; or null. */
const char *advice_for_training_name(struct bytes name);

/* The tower that a module lies in, such as model.vision_tower. Empty if there is none. */
struct bytes tower_of(const struct family *, struct bytes module);
bool is_linear_layer(const struct family *, struct bytes module);
/* Null for a module that is not fused. */
const struct fused_set *fused_set_of(struct bytes module);
/* What is left of a name in every loader: layers.3.mlp, of language_model.model.layers.3.mlp */
struct bytes without_wrappers(struct bytes module);
