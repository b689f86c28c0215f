/* Where llama.cpp has the importance of a module. Any matrix with the same input will do. */
#pragma once

struct gguf_name {
    const char *ending; /* of a module in a layer; an expert's has no number */
    const char *name;
};

/* A null ending ends each list. The first has whole names, less any `model.` in front. */
extern const struct gguf_name gguf_outer_names[], gguf_layer_names[];
