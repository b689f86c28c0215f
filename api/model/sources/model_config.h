/* A model's config.json. */
#pragma once

#include "api/base/json_tree.h"

#define CONFIG_FILE "config.json"

/* It starts zeroed. */
struct model_config {
    struct bytes text; /* as it was saved, less any BOM and any quantization_config */
    const cJSON *tree;
    struct buffer text_storage, tree_storage;
};

/* Null if the object names none. */
static inline const char *model_type_in(const cJSON *config)
{
    return cJSON_GetStringValue(json_member(config, "model_type"));
}

/* A member at the top, or else in the text_config of a multimodal model. Null if neither has it. */
const cJSON *model_config_member(const struct model_config *, const char *name);
const cJSON *model_config_quantization(const struct model_config *);
bool model_config_read(struct model_config *, struct account *, const char *folder);
