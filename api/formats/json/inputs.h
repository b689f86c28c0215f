/* The names in a JSON object of inputs, as TensorFlow Serving takes one. */
#pragma once

#include "api/base/buffer.h"
#include "api/tensor/sink.h"

/* Starts zeroed. An entry's `begin` and `end` place the input's value in the object's text. */
struct json_inputs {
    struct index index;
    struct buffer entries, names, arena;
};

/* The text must be a whole object. json_inputs_free() must follow, even after a failure. */
bool json_list_inputs(struct json_inputs *, struct account *, struct bytes object);
void json_inputs_free(struct json_inputs *, struct account *);
