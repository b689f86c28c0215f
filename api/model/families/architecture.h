/*
 * What llama.cpp needs of a family of models, as tables: its settings and its tensors.
 *
 * A formula is an expression as in C, with // for division of whole numbers. It may have the names
 * of settings, `layer` for the layer's number, a 'word', and the functions ln, sqrt, floor, ceil
 * and min. first(X) is the first layer in which X holds, or the count of layers if there is none.
 * at(N, X) is X in layer N.
 */
#pragma once

#include "api/base/text.h"

enum setting_kind {
    COUNT,    /* a whole number from 1 */
    WHOLE,    /* a whole number from 0 */
    POSITIVE, /* a number above 0 */
    NUMBER,   /* a number from 0 */
    SIGNED,   /* any number */
    FLAG,
    WORD,
    PRESENT, /* 1 if the member is given, whatever its value */
    UNSET,   /* llama.cpp cannot follow any value but an empty list */
};

/*
 * A member of config.json that changes the computation, or a number derived from such members.
 * A prefix of the name says where the member lies: "rope." among the rotary settings, "local."
 * among the rotary settings of sliding layers, and "layer." in per_layer_config.
 */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that rows give them
struct setting {
    const char *name;
    enum setting_kind kind;
    const char *key; /* its names in GGUF, after the architecture's; null if it is not written */

    /* These are formulas. */
    const char *absent; /* for a member that is absent or null; null if the member is required */
    const char *is;     /* the value of a setting that config.json does not have */
    const char *when;   /* where this is false, the setting is 0, and is not read or written */
    const char *must;   /* where this is false, llama.cpp would compute another model */
    const char *length; /* of a list, for whose entries `layer` is the index; null for one value */

    const char *old_name;
    const char *words;     /* the values of a WORD that llama.cpp can follow */
    const char *note;      /* for the summary, if the value is not 0; the value replaces a # */
    bool has_key_if_given; /* its key is written only if config.json has the member */
    bool prefers_top;      /* a member at the top of config.json wins over a rotary one */
};

enum transform {
    AS_IT_IS,
    REGROUP_ROWS,    /* by: first, outer, inner, unit. See struct regrouping. */
    REGROUP_COLUMNS, /* by the same */
    PICK_ROWS,       /* by: period, first, count. Takes `count` of each `period` rows. */
    PICK_MATRICES,   /* by the same. Makes a stack of the rows that it takes. */
    PICK_TRANSPOSED, /* by the same. Makes a stack of their transposes. */
    COMPUTED,        /* no tensor is read, and `by` gives the value at the index `layer` */
    LLAMA3_FACTORS,  /* likewise, from Llama 3's rotary settings */
};

enum value_change { SAME_VALUES, IN_FLOAT32, PLUS_ONE, NEGATED_EXPONENTIAL };

/* A tensor of GGUF, and where it comes from. All vectors become float32. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that rows give them
struct tensor_spec {
    /* Its spellings in a folder, after "model." or a layer's number. "experts.NAME.weight" stands
     * for a matrix of each expert, and those are stacked. */
    const char *names;
    const char *gguf_name;
    const char *shape; /* in the folder, or of a stack: formulas with commas between them */
    const char *when;  /* a formula that says whether the model has the tensor; null for always */
    enum transform transform;
    const char *by; /* the transform's arguments, as formulas */
    enum value_change change;
    const char *times; /* a formula, by which changed values are multiplied; null for 1 */
    bool may_be_idle;  /* where `when` is false, a folder may still have it, and nothing reads it */
};

enum { MOST_TABLES = 8 };

/* Each table ends with a null name. A row replaces an earlier table's rows of the same name. */
struct architecture {
    const char *title, *name;          /* for people, and in GGUF */
    const char *model_types, *classes; /* as config.json has them */
    const struct setting *settings[MOST_TABLES];
    const struct tensor_spec *in_layers[MOST_TABLES], *outside_layers[MOST_TABLES];
    /* Words such as vocab_size=32000, for members that are absent. NAME= makes NAME required. */
    const char *defaults;
    /* Words in a model's name or card that show another use than writing text. */
    const char *other_uses;
    const char *idle_tokens;  /* that the tokenizer may have beyond the model's vocabulary */
    const char *shown_tokens; /* special tokens that llama.cpp's parser of chats must get to see */
    bool stacks_inputs_first; /* its stacks of floats hold each matrix transposed */
    bool states_space_prefix; /* GGUF gets the tokenizer's add_prefix_space */
};

/* A null name ends the list. */
extern const struct architecture architectures[];
/* Members of config.json that change no result, in any family. */
extern const char harmless_settings[];
