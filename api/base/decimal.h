/* Decimal text, mostly by the C++ library's <charconv>: C's own is 4 to 14 times slower. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Reads the nearest double, infinity and zero included, from the front of the text. Returns where
 * the number ends, or `text` if there is none. It takes no plus sign, but does take "nan" and
 * "inf".
 */
const char *parse_double(const char *text, const char *end, double *value);

/* The printers need DECIMAL_BYTES of room, write no NUL, and return the end of the text. */
enum { DECIMAL_BYTES = 32 };
char *print_integer(char *out, int64_t value);
/* Codes of 8 bits, each with a comma after it. */
char *print_bytes(char *out, const uint8_t *codes, size_t count, bool is_signed);
/* The fewest digits that read back as the same value, also by way of a double. */
char *print_float(char *out, float value);
char *print_double(char *out, double value);

#ifdef __cplusplus
}
#endif
