/* Which type each tensor of a GGUF model gets. The rules are llama-quantize's, kept as tables. */
#pragma once

#include "api/formats/gguf/types.h"
#include "api/model/plan.h"

extern const struct scheme gguf_schemes[];

/* What the rules ask about a model. */
struct gguf_model {
    const char *scheme;
    const struct gguf_type *main_type;
    struct bytes architecture;
    size_t layers, experts, heads, key_value_heads;
    bool has_tied_output, has_importance;
};

enum gguf_role {
    ROLE_OTHER,
    ROLE_OUTPUT,
    ROLE_EMBEDDING,
    ROLE_VALUES,
    ROLE_KEYS,
    ROLE_QUERIES,
    ROLE_ATTENTION_OUTPUT,
    ROLE_UP,
    ROLE_GATE,
    ROLE_DOWN,
    ROLES
};

/* What the rules ask about a tensor. */
struct gguf_tensor {
    const char *name;
    enum gguf_role role;
    size_t columns;
    size_t order;         /* among the tensors of its role, from the first layer on */
    size_t place, places; /* as a rule its order, and the count of those tensors */
};

/* Whether a tensor is of a projector, or of a tower within a text model's file. */
bool gguf_is_beside_text(struct bytes architecture, const char *name);
/* Whether llama.cpp leaves a matrix as floats, as it must or as the matrix is small. */
bool gguf_keeps_as_float(struct bytes architecture, const char *name);
enum gguf_role gguf_role_of(const struct gguf_model *, const char *name);
const struct gguf_type *gguf_type_by_rules(const struct gguf_model *, const struct gguf_tensor *);
/* The type itself, or if its blocks do not divide a row, one with smaller blocks and more bits. */
const struct gguf_type *gguf_type_that_fits(const struct gguf_type *, size_t columns);

static inline const struct gguf_type *gguf_type_of(const struct tensor_type *type)
{
    return (const struct gguf_type *)type;
}
