/* How a source's weights may be quantized, as its quantization_config declares. */
#pragma once

#include "api/model/source.h"

enum { WHOLE_SIDE = 0 }; /* as a block's rows or columns: as many as the matrix has */

struct stored_format {
    enum dtype code_type; /* E4M3 stands for both kinds of FP8 */
    size_t block_rows, block_columns;
    bool has_zero_points; /* in every tensor of this format */
    bool is_unpacked;     /* no tensor of this format has its codes in words of 32 bits */
};

enum { MAX_STORED_FORMATS = 16 };
struct stored_formats {
    struct stored_format of[MAX_STORED_FORMATS];
    size_t count;
    bool stacks_scale_columns; /* a stack has a scale for each column, whatever their shape says */
};

/* Without a configuration, as on the route, these are the ones that publishers use. */
bool read_stored_formats(const struct cJSON *quantization_config, struct stored_formats *,
                         struct error *);
