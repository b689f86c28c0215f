/* Passes the data of a file that lists its tensors on to a sink, tensor by tensor. */
#pragma once

#include "api/tensor/sink.h"

/* It starts zeroed. */
struct entry_feed {
    size_t offset, entry; /* within the data, and within the index */
    bool is_in_tensor;
};

/* Drops what lies between tensors, and leaves in `bytes` what comes after the last. */
bool feed_entries(struct entry_feed *, struct index, struct sink *, struct bytes *);
