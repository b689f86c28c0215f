/* The folder of a LoRA, as PEFT saves it: its settings, its tensors, and any tokenizer. */
#pragma once

#include "api/model/sources/model_file.h"

/* Starts zeroed. */
struct adapter_folder {
    const char *path;
    struct model_file tensors;
    struct file_path tensors_path;
    const struct cJSON *config;
    struct buffer config_storage;
    bool has_vocabulary, has_chat_template;
};

/* Refuses any kind of adapter but a plain LoRA, by the name of its setting. */
bool adapter_folder_open(struct adapter_folder *, struct account *, const char *path);

/* Whether the adapter decides on a file of the tokenizer, by having the file or its stand-in. */
bool adapter_replaces(const struct adapter_folder *, const char *name);
/* Where a file of a model lies, or would lie: in the model's folder, or in its adapter's. */
struct file_path path_of_model_file(const struct model_facts *, const char *name);

#define VOCABULARY_FILES                                                      \
    "tokenizer.json tokenizer.model vocab.json merges.txt added_tokens.json " \
    "special_tokens_map.json"
#define TEMPLATE_FILES "chat_template.jinja chat_template.json additional_chat_templates"
#define TOKENIZER_FILES VOCABULARY_FILES " " TEMPLATE_FILES " tokenizer_config.json"
