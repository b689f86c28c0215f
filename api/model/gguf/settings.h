/* A model's config.json, read by its family's tables. */
#pragma once

#include "api/base/json_tree.h"
#include "api/formats/gguf/keys.h"
#include "api/model/families/architecture.h"
#include "api/model/gguf/formula.h"

enum { MOST_SETTINGS = 128 };

struct settings {
    struct variables variables;
    struct error *error;
    struct found_setting {
        const struct setting *spec;
        const cJSON *member; /* null if config.json lacks it */
        const char *formula; /* for a value that is not given; null if one is required */
        bool is_settled;     /* `value` holds the checked value, which is no list */
        double value;
    } of[MOST_SETTINGS];
    size_t count;
};

/* Refuses a setting that is unusable, or that llama.cpp cannot follow. */
bool settings_read(struct settings *, const struct architecture *, const cJSON *config,
                   struct error *);
/* Refuses a member of config.json that the family does not know. */
bool settings_check_all_known(const struct settings *, const cJSON *config);
/* The value of a formula, such as the name of a setting. Null counts as 0. */
double settings_value(const struct settings *, const char *formula, size_t layer);
/* The writer's prefix must be the architecture's. The notes are on the writer's account. */
void settings_write(const struct settings *, struct gguf_writer *, struct buffer *notes);
