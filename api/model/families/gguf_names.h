/* How llama.cpp names and describes the models of Hugging Face. */
#pragma once

#include "api/base/text.h"

/* A family whose folders quantd can write as GGUF. */
struct gguf_architecture {
    const char *name; /* it is both the model_type and GGUF's name */
    /* Rows of q and k that rotate together are half a head apart, and llama.cpp wants pairs. */
    bool pairs_rows;
    bool has_head_norms;
    bool states_head_size; /* even if config.json does not */
    /* Defaults, where config.json is silent. 0 means that it follows from other sizes. */
    size_t head_size, key_value_heads, context;
};

/* Null if there is none. */
const struct gguf_architecture *gguf_architecture_of(struct bytes model_type);
#define GGUF_FAMILIES "dense Llama, Qwen2 and Qwen3"

/* The sizes that a model's tensors have. */
enum side { NO_SIDE, WIDTH, VOCABULARY, FEED_FORWARD, QUERIES, KEYS, HEAD, SIDES };

struct gguf_name {
    const char *ending; /* of a module in a layer; an expert's has no number */
    const char *name;
    enum side rows, columns; /* NO_SIDE for both in a module that those families lack */
};

/* A null ending ends each list. The first has whole names, less any `model.` in front. */
extern const struct gguf_name gguf_outer_names[], gguf_layer_names[];
