/* Element types, and spans of values of one type. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ordered so that the types of codes come first, and then the one other type that we write. */
enum dtype {
    DTYPE_INT8,
    DTYPE_UINT8,
    DTYPE_INT16,
    DTYPE_UINT16,
    DTYPE_INT32,
    DTYPE_INT4,
    DTYPE_UINT4,
    DTYPE_E4M3, /* these three are the minifloats; a code is a bit pattern */
    DTYPE_E5M2,
    DTYPE_E2M1,
    DTYPE_FLOAT32,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT64,
    DTYPE_UINT32,
    DTYPE_INT64,
    DTYPE_UINT64,
    DTYPE_COUNT
};
enum { CODE_TYPES = DTYPE_FLOAT32, MAP_TYPES = DTYPE_FLOAT32 + 1, DTYPE_MAX_BYTES = 8 };

struct dtype_traits {
    const char *name; /* NumPy's */
    size_t bits;
    char kind; /* NumPy's letter: i, u or f; 0 where it has no such type */

    /* For codes only. */
    const char *code_name; /* as the parameter T has it */
    int64_t lowest, highest;
    /* For minifloats only. The exponent is that of the least normal value. */
    int mantissa_bits, least_exponent;
};

/* In the header, so that a kernel's look-ups fold to constants. */
static const struct dtype_traits dtypes[DTYPE_COUNT] = {
    [DTYPE_INT8] = {"int8", 8, 'i', "qint8", INT8_MIN, .highest = INT8_MAX},
    [DTYPE_UINT8] = {"uint8", 8, 'u', "quint8", 0, .highest = UINT8_MAX},
    [DTYPE_INT16] = {"int16", 16, 'i', "qint16", INT16_MIN, .highest = INT16_MAX},
    [DTYPE_UINT16] = {"uint16", 16, 'u', "quint16", 0, .highest = UINT16_MAX},
    [DTYPE_INT32] = {"int32", 32, 'i', "qint32", INT32_MIN, .highest = INT32_MAX},
    [DTYPE_INT4] = {"int4", 4, 0, "qint4", -8, .highest = 7},
    [DTYPE_UINT4] = {"uint4", 4, 0, "quint4", 0, .highest = 15},
    [DTYPE_E4M3] = {"float8_e4m3fn", 8, 0, "float8_e4m3fn", -448, 448, 3, -6},
    [DTYPE_E5M2] = {"float8_e5m2", 8, 0, "float8_e5m2", -57344, 57344, 2, -14},
    [DTYPE_E2M1] = {"float4_e2m1fn", 4, 0, "float4_e2m1fn", -6, 6, 1, 0},
    [DTYPE_FLOAT32] = {.name = "float32", .bits = 32, .kind = 'f'},
    [DTYPE_FLOAT16] = {.name = "float16", .bits = 16, .kind = 'f'},
    [DTYPE_BFLOAT16] = {.name = "bfloat16", .bits = 16},
    [DTYPE_FLOAT64] = {.name = "float64", .bits = 64, .kind = 'f'},
    [DTYPE_UINT32] = {.name = "uint32", .bits = 32, .kind = 'u'},
    [DTYPE_INT64] = {.name = "int64", .bits = 64, .kind = 'i'},
    [DTYPE_UINT64] = {.name = "uint64", .bits = 64, .kind = 'u'},
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read and sent as they lie");
_Static_assert(sizeof(size_t) == 8, "counts and offsets from files are held in size_t");

static inline bool is_minifloat(enum dtype type)
{
    return dtypes[type].mantissa_bits;
}

/* Two such codes share a byte, the first in its low half. */
static inline bool is_packed(enum dtype type)
{
    return dtypes[type].bits == 4;
}

/* Whether it is one of the types of codes that NumPy and TensorFlow lack. */
static inline bool is_low_bit(enum dtype type)
{
    return is_packed(type) || is_minifloat(type);
}

/* The ordinary type that holds one value as a number. A low-bit code takes a whole byte in it. */
static inline enum dtype unpacked_type(enum dtype type)
{
    if (!is_low_bit(type))
        return type;
    return type == DTYPE_INT4 ? DTYPE_INT8 : DTYPE_UINT8;
}

/*
 * Values `first` to `first + count` of a row-major tensor: little-endian, at any alignment.
 * Its type is never a low-bit one: such codes have their unpacked_type().
 */
struct span {
    enum dtype dtype;
    const void *data;
    size_t first, count;
};

#define NO_INDEX SIZE_MAX

/* A chunk is as many values as a loop keeps on its stack, where they stay in the first cache. */
enum { CHUNK = 512 };

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t count, size_t unit)
{
    return count / unit + (count % unit != 0);
}

/* The bytes that hold `count` values. It cannot overflow for up to 2^53 of them. */
static inline size_t dtype_bytes(enum dtype dtype, size_t count)
{
    return divide_up(count * dtypes[dtype].bits, 8);
}

/* The whole values that `bytes` hold. */
static inline size_t dtype_count(enum dtype dtype, size_t bytes)
{
    return 8 * bytes / dtypes[dtype].bits;
}

/* Up to `most` values of a span, from its value number `skip`. */
static inline struct span span_part(struct span span, size_t skip, size_t most)
{
    assert(skip <= span.count);
    return (struct span){span.dtype, (const char *)span.data + dtype_bytes(span.dtype, skip),
                         span.first + skip, min_size(most, span.count - skip)};
}
