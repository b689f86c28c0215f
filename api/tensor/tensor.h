/* What is known of one tensor as its values arrive. The intake writes it; others only read. */
#pragma once

#include "api/tensor/sink.h"

struct tensor {
    struct shape shape; /* dimensions before the axis may be unknown until the last value */
    size_t axis;        /* from 0, where there is one */
    struct layout layout;
    size_t count; /* so far */
    struct ids ids;
    bool is_flat; /* it came as one list, whatever `shape` has made of it */
};

/* An empty body could ask for any number of slices or JSON lists, so those have a limit. */
enum { MAX_EMPTY_PARTS = 65536 };
