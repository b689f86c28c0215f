/* What an operation answers, in no format yet: named members, which borrow their data. */
#pragma once

#include <assert.h>

#include "api/shape.h"

enum member_kind {
    MEMBER_TENSOR,
    MEMBER_TEXT,
    MEMBER_BOOLEAN,
    MEMBER_INTEGER,
    MEMBER_NULL,
    MEMBER_SHAPE,
    MEMBER_OPEN, /* the members up to MEMBER_CLOSE form an object; JSON only */
    MEMBER_CLOSE,
};

struct member {
    const char *name;
    enum member_kind kind;
    enum dtype dtype;
    const struct shape *shape; /* null for a scalar tensor */
    const char *header;        /* the header that carries a scalar beside a bare tensor */
    union {
        const void *data; /* aligned; a float64 that is not finite is written as null */
        struct bytes text;
        int64_t integer;
    };
};

enum { MAX_MEMBERS = 14 };

/* Where there is an `output` tensor, it comes first. */
struct result {
    size_t count;
    bool flat; /* JSON writes `output` as one list */
    struct member members[MAX_MEMBERS];
};

static inline struct member *result_add(struct result *result, const char *name,
                                        enum member_kind kind)
{
    assert(result->count < MAX_MEMBERS);
    result->members[result->count] = (struct member){.name = name, .kind = kind};
    return &result->members[result->count++];
}

static inline struct member *result_add_tensor(struct result *result, const char *name,
                                               enum dtype dtype, const struct shape *shape,
                                               const void *data)
{
    struct member *member = result_add(result, name, MEMBER_TENSOR);
    member->dtype = dtype;
    member->shape = shape;
    member->data = data;
    return member;
}

static inline size_t member_count(const struct member *tensor)
{
    return tensor->shape ? shape_count(tensor->shape, 0) : 1;
}

static inline struct bytes member_bytes(const struct member *tensor)
{
    return (struct bytes){tensor->data, member_count(tensor) * dtypes[tensor->dtype].bytes};
}

/* The most bytes that write_attribute() writes. */
enum { ATTRIBUTE_BYTES = JSON_STRING_BYTES(256) };
/* A member other than a tensor or object, as JSON; or as a JSON string of its query spelling. */
void write_attribute(struct writer *, const struct member *, bool as_string);
/* Prints a tensor's values from `first`, each with a comma after it, into DECIMAL_BYTES apiece. */
char *print_values(char *out, const struct member *tensor, size_t first, size_t count);
