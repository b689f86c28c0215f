/* An operation's answer, in no format yet: named members, which borrow their data. */
#pragma once

#include "api/base/buffer.h"
#include "api/params/table.h"
#include "api/tensor/sink.h"

enum member_kind {
    MEMBER_TENSOR,
    MEMBER_TEXT,
    MEMBER_BOOLEAN,
    MEMBER_INTEGER,
    MEMBER_NUMBER, /* null if it is not finite */
    MEMBER_IDS,    /* the text of a `struct ids`; JSON only */
    MEMBER_NULL,
    MEMBER_SHAPE,
    MEMBER_OPEN, /* the members up to MEMBER_CLOSE form an object; JSON only */
    MEMBER_CLOSE,
    /* Each of these is a result's only member. */
    MEMBER_DOCUMENT, /* `text` is the whole reply; JSON only */
    MEMBER_FILE,     /* `file` is the whole reply, in the request's own format */
};

/* A file that is laid out already. */
struct file {
    const struct bytes *pieces;
    size_t count;
};

/* How text formats write the rows of a tensor. */
struct row_style {
    enum encoding encoding;
    size_t bits; /* of a row, in ENCODING_BITS */
    struct ids ids;
};

struct member {
    const char *name;
    enum member_kind kind;
    enum dtype dtype;
    const struct shape *shape;    /* null for a scalar tensor */
    bool is_flat;                 /* JSON writes the tensor as one list */
    const char *header;           /* the header that carries a scalar beside a bare tensor */
    bool in_lines;                /* each of JSON Lines has it: a tensor's value for that row */
    const struct row_style *rows; /* of the `output` tensor */
    union {
        const void *data; /* aligned; a float64 that is not finite is written as null */
        struct bytes text;
        int64_t integer;
        double number;
        const struct file *file;
    };
};

/* Where there is an `output` tensor, it is the first member. */
struct result {
    struct account *account;
    struct buffer members;
};

/* A failure to grow stays in the account's error, so a caller checks once, at the end. */
void result_add(struct result *, struct member);
void result_add_tensor(struct result *, const char *name, enum dtype, const struct shape *,
                       const void *data);
void result_add_text(struct result *, const char *name, struct bytes text);
void result_add_integer(struct result *, const char *name, int64_t);
void result_add_boolean(struct result *, const char *name, bool);
void result_add_shape(struct result *, const char *name, const struct shape *);
/* For the kinds that have no value. */
void result_add_mark(struct result *, const char *name, enum member_kind);

static inline const struct member *result_begin(const struct result *result)
{
    return BUFFER_ITEMS(&result->members, const struct member);
}

static inline const struct member *result_end(const struct result *result)
{
    return result_begin(result) + BUFFER_COUNT(&result->members, struct member);
}

static inline size_t member_count(const struct member *tensor)
{
    assert(tensor->kind == MEMBER_TENSOR);
    return tensor->shape ? shape_count(tensor->shape, 0) : 1;
}

/* A tensor as binary formats carry it: low-bit codes go as U8, which every reader has. */
struct binary_tensor {
    enum dtype dtype;
    struct shape shape;
};
struct binary_tensor member_as_binary(const struct member *tensor);

static inline struct bytes member_bytes(const struct member *tensor)
{
    return (struct bytes){tensor->data, dtype_bytes(tensor->dtype, member_count(tensor))};
}
