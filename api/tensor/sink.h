/* What a decoder feeds: the tensors of a body, one after another, as bytes. */
#pragma once

#include "api/base/shape.h"

/* What a decoder knows of a tensor before its first value. */
struct beginning {
    /* Who says what type the bytes are: the body's author, our decoder, or the parameters. */
    enum { TYPED_BY_CLIENT, TYPED_BY_DECODER, UNTYPED } typing;
    enum dtype dtype;
    bool big_endian, column_major;
    bool params_may_follow;    /* later in the body */
    const struct shape *shape; /* null if there is none yet; borrowed for the call */
    bool shape_follows;        /* it comes with end() */
    size_t entry;              /* its place in the index, if there was one */
};

/* An id for each row, as its JSON was written, and a line end. They outlive the call. */
struct ids {
    struct bytes text;
    size_t count;
    bool are_given;
};

/* What a decoder of text knows only after the last value. */
struct ending {
    const struct shape *shape; /* for an untyped tensor, the last dimension counts bytes */
    struct ids ids;
    size_t first_null; /* the first value that was null, and so written as NaN; or NO_INDEX */
};

/* One tensor that a file's header lists. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning
struct entry {
    const char *name;
    const char *type_name; /* as the file spells it; in a file to write, null for `dtype`'s */
    enum dtype dtype;      /* DTYPE_COUNT for a type that we cannot read */
    const size_t *dims;    /* null if the shape is not valid */
    size_t rank;
    size_t begin, end; /* its bytes among the file's data */
    bool is_wanted;    /* set by the sink, and only if it has dims; see entry_check() */
};

struct metadata {
    const char *key, *value; /* the value is null if it is not text */
};

/* A file's header. All of it is borrowed for the call. */
struct index {
    struct entry *entries; /* in the order that they will come */
    size_t count;
    const struct metadata *metadata;
    size_t metadata_count;
    struct bytes gguf_keys; /* a GGUF file's metadata, which lasts as long as the job */
};

/* The first member of whatever implements it. A call that fails has set the request's error. */
struct sink {
    /* Comes first, from a format that lists its tensors. Only those marked as wanted follow. */
    bool (*index)(struct sink *, struct index);
    bool (*begin)(struct sink *, const struct beginning *);
    bool (*write)(struct sink *, struct bytes);        /* cut anywhere, even within a value */
    bool (*end)(struct sink *, const struct ending *); /* null unless the shape follows */
    /* If the shape comes last, this may tell all of it but the count of rows, once known. */
    bool (*hint_shape)(struct sink *, const struct shape *);
    /* Takes a JSON object of named inputs, in place of all the above. It may be null. */
    bool (*take_named)(struct sink *, struct bytes object);
    bool needs_only_index; /* so the body may stop anywhere after that */
};

/* Gives an entry's shape. Refuses a type that we cannot read, and a size that does not fit. */
bool entry_check(const struct entry *, bool takes_minifloats, struct shape *, struct error *);
