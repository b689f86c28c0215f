/* How compressed-tensors stores each codec. */
#pragma once

#include "engine/codecs/codec.h"

struct storage {
    const struct codec *codec;
    const char *format;       /* its name in the configuration */
    const char *codes_suffix; /* after "weight" */
    enum dtype word_type;     /* that the codes are stored in */
    bool has_shape;           /* a tensor weight_shape gives the matrix's true size */
    const char *scale_dtype;  /* for the configuration; null for the weights' own */
};

/* A null codec ends the list. */
extern const struct storage storages[];
const struct storage *storage_of(const struct codec *);
