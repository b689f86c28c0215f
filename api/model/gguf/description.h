/* What the files of this folder share while they describe a folder in GGUF's terms. */
#pragma once

#include "api/model/gguf/settings.h"
#include "api/model/sources/adapter_folder.h"
#include "api/model/sources/json_file.h"

struct description {
    struct account *scratch; /* for what is not needed once the keys are written */
    const struct model_facts *facts;
    const struct architecture *architecture;
    struct gguf_writer keys;
    struct buffer *notes; /* lines for the summary, on the keys' account */
    struct settings settings;
    const cJSON *config, *generation_config; /* the first is the text model's */
    size_t vocabulary_size;
    bool has_tied_head;
    bool strips_as_phi3;       /* the tokenizer's special tokens take the spaces after them */
    struct buffer buffers[64]; /* of the scratch account, for files and their trees */
    size_t buffers_used;
};

/* For what llama.cpp's own script may well convert. It takes a format and its arguments. */
#define refuse_folder(description, ...) \
    fail((description)->scratch->error, MALFORMED_BODY, __VA_ARGS__)
#define BY_LLAMA_CPP                                                                             \
    "; make a float GGUF of it with llama.cpp's `python convert_hf_to_gguf.py FOLDER --outtype " \
    "bf16`, and convert that"

/* Tells the user of a way in which the result differs from its source. */
#define add_note(description, ...) \
    buffer_printf((description)->keys.account, (description)->notes, __VA_ARGS__)

/* Read a file of the folder, less any BOM. An absent file gives nothing, and no error. */
struct bytes read_folder_text(struct description *, const char *name);
const cJSON *read_folder_json(struct description *, const char *name, member_filter *);
const cJSON *read_json_at(struct description *, const char *path, member_filter *);
/* A tree that lasts as long as the description. */
const cJSON *parse_for_description(struct description *, struct bytes text);
