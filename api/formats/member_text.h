/* Members as text, for every format that writes any. */
#pragma once

#include <math.h>

#include "api/params/table.h"
#include "api/tensor/result.h"

static inline bool is_null(const struct member *member)
{
    return member->kind == MEMBER_NULL ||
           (member->kind == MEMBER_NUMBER && !isfinite(member->number));
}

/* The most bytes that write_attribute() writes. */
enum { ATTRIBUTE_BYTES = JSON_STRING_BYTES(MAX_TEXT_BYTES) };
/* A member other than a tensor or object: as a query would spell it, and as JSON. */
void write_spelling(struct writer *, const struct member *);
void write_attribute(struct writer *, const struct member *);
/* Prints a tensor's values from `first`, each with a comma after it, into DECIMAL_BYTES apiece. */
char *print_values(char *out, const struct member *tensor, size_t first, size_t count);
