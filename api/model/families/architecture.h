/*
 * What llama.cpp needs of a family of models, as tables: its settings and its tensors.
 *
 * A formula is an expression as in C, with // for division of whole numbers. It may have the names
 * of settings, `layer` for the layer's number, a 'word', and the functions ln, floor, ceil, min and
 * any. The last asks whether its argument holds in any layer.
 */
#pragma once

#include "api/base/text.h"

enum setting_kind {
    COUNT,    /* a whole number from 1 */
    WHOLE,    /* a whole number from 0 */
    POSITIVE, /* a number above 0 */
    NUMBER,   /* a number from 0 */
    FLAG,
    WORD,
    UNSET, /* llama.cpp cannot follow any value of it */
};

/* A member of config.json that changes the computation, or a number derived from such members. */
struct setting {
    const char *name; /* with "rope." in front, it may lie among the rotary settings */
    enum setting_kind kind;
    const char *key; /* its names in GGUF, after the architecture's; null if it is not written */

    /* These are formulas. */
    const char *absent;  /* transformers' default; null if the member is required */
    const char *if_null; /* where null does not mean the default */
    const char *is;      /* the value of a setting that config.json does not have */
    const char *when;    /* where this is false, the setting is 0, and is not read or written */
    const char *must;    /* where this does not hold, llama.cpp would compute another model */

    const char *old_name;
    const char *words;     /* the values of a WORD that llama.cpp can follow */
    bool is_by_layer;      /* it is a list, with an entry for each layer */
    bool has_key_if_given; /* its key is written only if config.json has the member */
};

enum transform {
    AS_IT_IS,
    PAIR_ROWS, /* rows that rotate together are half a head apart, and llama.cpp wants neighbours */
};

/* A module's weight, and any bias. */
struct module_spec {
    const char *name; /* after "model.", or in a layer after that layer's number */
    const char *gguf_name;
    const char *shape; /* formulas, with commas between them */
    const char *bias;  /* a formula that says whether it has one; null for never */
    enum transform transform;
};

enum { MOST_TABLES = 6 };

/* Each table ends with a null name. A row replaces an earlier table's row of the same name. */
struct architecture {
    const char *name;                  /* GGUF's */
    const char *model_types, *classes; /* as config.json has them */
    const struct setting *settings[MOST_TABLES];
    const struct module_spec *layer_modules[MOST_TABLES];
    /* Words in a model's name or card that show another use than writing text. */
    const char *other_uses;
    bool states_space_prefix; /* GGUF gets the tokenizer's add_prefix_space */
};

/* A null name ends the list. */
extern const struct architecture architectures[];
extern const struct module_spec outer_modules[];
/* Members of config.json that change no result, in any family. */
extern const char harmless_settings[];
