/* Refusals. A function that can refuse records why in a `struct error` and returns false. */
#pragma once

#include "api/base/text.h"

enum error_code {
    NO_ERROR,
    MALFORMED_BODY,
    UNKNOWN_PARAMETER,
    MISSING_PARAMETER,
    INVALID_PARAMETER,
    SHAPE_MISMATCH,
    UNAUTHORIZED,
    NOT_FOUND,
    METHOD_NOT_ALLOWED,
    NOT_ACCEPTABLE,
    PROFILE_CHANGED,
    TOO_LARGE,
    UNSUPPORTED_MEDIA_TYPE,
    NON_FINITE_INPUT,
    INTERNAL_ERROR,
    OVERLOADED,
    ERROR_CODES
};

extern const struct error_kind {
    unsigned status;
    const char *name;
} error_kinds[ERROR_CODES];

struct error {
    enum error_code code;
    char parameter[64]; /* empty if none is at fault */
    char message[512];
    bool needs_whole_model;      /* the command quantd convert may do what the route has refused */
    const char *accept_encoding; /* for the header of that name, where the coding is at fault */
};

/* The first error stands, so a caller need not ask whether its callee has already given one. */
void error_set(struct error *, enum error_code, const char *parameter, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Puts "where: " before the message of an error that is set. Returns false, for its caller. */
bool error_prefix(struct error *, const char *format, ...) PRINTF_LIKE(2, 3);
/* Ends that message with the advice to use the command. Returns false, for its caller. */
bool advise_command(struct error *);
/* Adds a remark to the end of that message. */
void error_append(struct error *, const char *text);
#define fail(error, code, ...) fail_on(error, code, NULL, __VA_ARGS__)
#define fail_on(error, code, parameter, ...) (error_set(error, code, parameter, __VA_ARGS__), false)

enum { ERROR_JSON_BYTES = JSON_STRING_BYTES(sizeof(struct error)) + 128 };
void write_error(struct writer *, const struct error *);

/* A number for a message, in float32's digits if it is one: spelt(value).text */
struct quotation spelt(double value);
