/* Assertions on checkpoints. */
#pragma once

#include "tests/support/expect.h"
#include "tests/support/model.h"

#define ROUTE "quantize_checkpoint?"

/* The same names, types, shapes and bytes, with each tensor aligned to its type. */
static inline void expect_same_tensors(struct blob got_file, struct blob wanted_file,
                                       const char *what)
{
    SCOPED_SHARD got;
    SCOPED_SHARD wanted;
    shard_open(&got, got_file);
    shard_open(&wanted, wanted_file);
    cr_assert_eq(got.header.index.count, wanted.header.index.count, "%s", what);
    for (size_t i = 0; i < wanted.header.index.count; i++) {
        const struct entry *theirs = &wanted.header.index.entries[i],
                           *ours = shard_entry(&got, theirs->name);
        cr_assert(ours && ours->dtype == theirs->dtype && ours->rank == theirs->rank &&
                      !memcmp(ours->dims, theirs->dims, ours->rank * sizeof(size_t)) &&
                      ours->begin % divide_up(dtypes[ours->dtype].bits, 8) == 0 &&
                      same_bytes(shard_tensor(&got, ours->name), shard_tensor(&wanted, ours->name)),
                  "%s: %s", what, theirs->name);
    }
}

/* A file of tests/oracle, by the front, the middle and the end of its name. */
static inline struct blob oracle_file(const char *front, const char *middle, const char *end)
{
    SCOPED_BLOB path = {0};
    blob_printf(&path, SOURCE_DIR "/tests/oracle/%s%s%s", front, middle, end);
    return read_file(path.data);
}

/* The route's reply to a shard that arrives in uneven pieces. */
static inline struct answer converted(struct blob shard, const char *query, const char *more)
{
    SCOPED_BLOB target = {0};
    blob_printf(&target, ROUTE "%s%s", query, more);
    return succeed(
        (struct call){target.data, blob_bytes(shard), .cut_seed = 1, .longest_piece = 9999});
}
