/*
 * Reading a module's name, such as model.layers.3.mlp.up_proj. Its parts lie between the dots.
 * A list of words is one string, with a space between them.
 */
#pragma once

#include "api/base/text.h"

#define WEIGHT_SUFFIX ".weight"

/* Whether a tensor's name ends in .weight, or is that of an expert's weight in gpt-oss. */
bool is_weight_name(struct bytes tensor_name);
/* A tensor's name, less .weight if it ends so. */
struct bytes module_of(const char *tensor_name);
/* Up to the last dot, and with it. */
struct bytes parent_of(struct bytes module);

/* What stands before the first part that is a number, or all of the name if there is none. */
struct bytes before_layer_number(struct bytes module);
static inline bool is_in_layer(struct bytes module)
{
    return before_layer_number(module).size < module.size;
}

/* Up to the end of that number, such as model.layers.3 */
struct bytes layer_of(struct bytes module);

/* Up to the end of the part `experts`, if a number follows it. Else it is empty. */
struct bytes experts_of(struct bytes module);
/* Up to the end of the first part that contains one of the words. Empty if none does. */
struct bytes up_to_part_with(struct bytes module, const char *words);

/* A name, read as a whole: model.layers.3.mlp.experts.7.up_proj has 3, 7 and experts.up_proj. */
struct module_place {
    size_t layer, expert; /* SIZE_MAX for what is in no layer, or is no expert */
    char ending[128];
};
struct module_place place_of_module(struct bytes module);

bool is_one_of_words(struct bytes word, const char *words);
/* An ending is one or more whole parts, so `dense` is not the ending of `condense`. */
bool has_ending(struct bytes module, struct bytes ending);
bool has_any_ending(struct bytes module, const char *endings);
