/*
 * The loops over values, as one table for each instruction set. Every table gives the same bytes.
 * Kernels cannot fail, keep no state, and touch no value outside their count. Inputs and outputs
 * passed as void pointers may have any alignment, and must not overlap.
 */
#pragma once

#include "engine/kernels/grid.h"
#include "engine/kernels/lanes.h"

/* What a kernel computes from a value x. clamp() is to [LOW, HIGH], and takes NaN to LOW. */
enum form {
    /* To codes. They saturate at the ends of int32; the bounds keep narrower ones in their type. */
    FORM_SCALED_EVEN,        /* even(clamp(x) * SCALE) */
    FORM_SCALED_AWAY,        /* away(clamp(x) * SCALE) */
    FORM_SHIFTED_AWAY,       /* away((clamp(x) - LOW) * SCALE + OFFSET) */
    FORM_SHIFTED_TRUNC,      /* trunc((clamp(x) - LOW) * SCALE + OFFSET) */
    FORM_ROUNDED_FIRST,      /* clamp(away(x * SCALE) + OFFSET) */
    FORM_QUOTIENT_EVEN,      /* clamp(even(x / SCALE) + OFFSET) */
    FORM_QUOTIENT_AWAY,      /* clamp(away(x / SCALE) + OFFSET) */
    FORM_QUOTIENT_FLOOR,     /* clamp(floor((x - SHIFT) / SCALE) + OFFSET) */
    FORM_QUOTIENT_MINIFLOAT, /* the minifloat nearest to x / SCALE, saturating; a byte each */
    /* llm-compressor's. narrow() rounds to the precision in the name, and FP4 takes -0 as 0. */
    FORM_WEIGHT_F32, /* the code nearest to narrow(x / SCALE), clamped or saturating */
    FORM_WEIGHT_F16,
    FORM_WEIGHT_BF16,
    FORM_SHIFTED_WEIGHT_F32, /* even(clamp(narrow(narrow(x / SCALE) + OFFSET))) */
    FORM_SHIFTED_WEIGHT_F16,
    FORM_SHIFTED_WEIGHT_BF16,
    /* To float32. */
    FORM_LINEAR,          /* (x - SHIFT) * SCALE + OFFSET; the only form whose x may be a code */
    FORM_CLAMP,           /* clamp(x) */
    FORM_ROUND_TRIP_EVEN, /* even(clamp(x) * SCALE) * STEP */
    FORM_ROUND_TRIP_UP,   /* floor(clamp(x) * SCALE + 0.5) * STEP */
    FORM_FAKE_PRODUCT,    /* floor((clamp(x) - LOW) * SCALE - SHIFT + 0.5) * STEP */
    FORM_FAKE_QUOTIENT,   /* floor((clamp(x) - LOW) / SCALE - SHIFT + 0.5) * STEP */
    MAP_FORMS,
    /* To bits, by the `signs` kernel. */
    FORM_SIGNS = MAP_FORMS,
    /* To a count, by the `count_outside` kernel. */
    FORM_OUTSIDE
};

enum coefficient { SHIFT, SCALE, OFFSET, LOW, HIGH, COEFFICIENTS, STEP = OFFSET };

/* Runs of blocks are cut at multiples of this, which is the widest vector. */
enum { BLOCK_MULTIPLE = 16 };
/* A chunk of this many values gets its blocks' ranges and then its codes while it is in L1. */
enum { BLOCK_CHUNK = 4 * CHUNK };

/* `transpose` is fastest on squares of this many rows and columns. */
enum { TRANSPOSE_TILE = 32 };

/* Neighbouring values that one call of a kernel takes. */
struct run {
    const void *in;
    void *out;
    size_t count;
    /* Value i takes rows[k][i / share], or rows[k][0] if the share is 0. */
    const float *rows[COEFFICIENTS];
    /*
     * 0, 1, or a power of two that, like the count, is a multiple of BLOCK_MULTIPLE.
     * The weight forms take only the last.
     */
    size_t share;
};

/* Where a pivot cuts values, in order_key() terms. */
struct split {
    size_t below;        /* how many are at or under the pivot */
    int32_t under, over; /* the greatest of those, and the least of the others */
};

/* Value i of a run goes to partial sum i % PARTIAL_SUMS, and those are then added in order. */
enum { PARTIAL_SUMS = 16 };

/* Sums over finite values; `clipped` counts infinite ones too. */
struct loss {
    size_t finite, clipped;
    double squared_signal, squared_error, max_error;
};

static inline void loss_add(struct loss *total, struct loss part)
{
    total->finite += part.finite;
    total->clipped += part.clipped;
    total->squared_signal += part.squared_signal;
    total->squared_error += part.squared_error;
    total->max_error = part.max_error > total->max_error ? part.max_error : total->max_error;
}

/* The size of a tensor's finite values. Value i goes to sum i % PARTIAL_SUMS. */
struct square_sums {
    size_t count, finite;
    double squares[PARTIAL_SUMS];
};

/* Of some weights, and of their errors. */
struct squares {
    double signal, error;
};

enum { PANEL_QUERIES = 8, PANEL_ROWS = 4 };
struct panel {
    const double *queries; /* [columns][PANEL_QUERIES] */
    const float *rows[PANEL_ROWS];
    size_t columns;
};

/* `out` gains `scale` times the product of `left` and `right`. Only `left` may have gaps. */
struct matrix_product {
    size_t rows, inner, columns;
    const float *left;
    size_t left_down,
        left_across; /* the floats from one of its rows to the next, and likewise for columns */
    const float *right;
    float scale;
    float *out;
};

/* Everywhere but in `widen`, an input that is NaN counts as 0. */
struct kernels {
    /*
     * Computes a form for each value of a run, and returns whether it met a NaN, as `signs` does.
     * map_input() and map_output() say which side has the type.
     */
    bool (*map[MAP_FORMS][MAP_TYPES])(const struct run *);
    /* One bit a value, set if it is positive, from the top bit down; each byte is XORed by flip. */
    bool (*signs)(const void *in, uint8_t *out, size_t count, uint8_t flip);

    /* How many values are below their LOW or above their HIGH. It writes nothing. */
    size_t (*count_outside)(const struct run *);

    /* Between a byte for each 4-bit code, and two in one. An odd count ends in four 0 bits. */
    void (*pack)(const uint8_t *codes, uint8_t *out, size_t count);
    void (*unpack)(const uint8_t *in, uint8_t *codes, size_t count, bool is_signed);

    /*
     * Sets the range of each block of `size` values, a multiple of BLOCK_MULTIPLE, stretched to
     * hold zero; with `peaks_only`, from 0 to its greatest magnitude. This one kernel does not look
     * for NaN: the range of a block with one is unspecified.
     */
    void (*block_ranges)(const void *in, size_t size, bool peaks_only, const struct ranges *);
    /*
     * Derives a scale and a zero point from each range. They may overwrite the ranges. False if a
     * range or a scale is not finite.
     */
    bool (*derive[SCALE_RULES])(const struct ranges *, struct code_limits, float *scales,
                                float *zero_points);
    /*
     * Sets each block's sum of (x - (code - zero point) * scale)^2, in one order on every CPU.
     * Adds the sum of x^2 to `signal`, unless that is null.
     */
    void (*block_errors)(const float *in, const float *codes, size_t size, const struct grids *,
                         float *sums, double *signal);

    /* These three search blocks in lanes, and are called in this order. Values must be finite. */
    void (*find_extremes)(struct lanes *);
    void (*weigh)(struct lanes *, struct weighting);
    /* Keeps each block's grid, after any refit, if its weighted error is the least so far. */
    void (*try_grids)(const struct lanes *, struct levels, enum refit, const struct lane_grids *,
                      struct lane_search *);
    /* Splits weighed lanes into signs and magnitudes, from the row `first` of the groups on. */
    void (*take_signs)(const struct lanes *, bool needs_even_signs, size_t first,
                       struct group_lanes *);
    /* Gives each group of `size` rows, from the row `first` on, its best candidate. */
    void (*try_groups)(const struct group_lanes *, size_t first, size_t size,
                       const struct neighbourhood *, const float *scales, struct group_trial *);
    /* Gives a byte for each value of blocks that lie one after the other, and not in lanes. */
    void (*round_blocks)(const float *in, const struct block_rounding *, uint8_t *codes);
    /* For a multiple of PARTIAL_SUMS of values. Each square is times its weight, unless those are
     * null. */
    struct squares (*sum_squares)(const float *in, const float *restored, const float *weights,
                                  size_t count);

    /* Extend the bounds to hold the finite values, and return whether any value is not finite. */
    bool (*bounds)(const void *in, size_t count, float *min, float *max);
    bool (*bounds_each)(const void *in, size_t count, float *mins, float *maxes);

    /* A minifloat takes a byte, and gives NaN if it is no number. Absent for 4-bit integers. */
    void (*widen[DTYPE_COUNT])(const void *in, float *out, size_t count);
    /*
     * Rounds each (code - zero point) * scale to bfloat16, in blocks of `size` values, of which the
     * last may be short. False if a result is not finite.
     */
    bool (*restore_bfloat16)(const float *codes, size_t count, size_t size, const struct grids *,
                             void *out);
    /* Each sum goes in order, and rounds as BLAS does. */
    void (*add_product)(struct matrix_product);
    /* Transposes a matrix of values of 2 or 4 bytes. Its input's rows have no gaps between them. */
    void (*transpose)(const void *in, size_t rows, size_t columns, size_t width, void *out,
                      size_t out_row_bytes);
    void (*swap_bytes)(const void *in, void *out, size_t count, size_t width); /* of 2, 4 or 8 */
    /* Whether all values are whole numbers in [lowest, highest]. Absent for 16-bit floats. */
    bool (*all_codes[DTYPE_COUNT])(const void *in, size_t count, int32_t lowest, int32_t highest);

    struct split (*split)(const float *in, uint32_t count, int32_t pivot);
    /* Adds to a loss, given each value as restored from its code and as clamped to the range. */
    void (*loss)(const float *in, const float *restored, const float *clamped, size_t count,
                 struct loss *);
    /* Adds a tensor's next values. */
    void (*add_squares)(const void *in, size_t count, struct square_sums *);
    /* Adds each value to its own sum, unless it is not finite. */
    void (*add_to_sums)(const void *in, double *sums, size_t count);
    /* Gives x + sign * offset. NaN stays NaN, unless `clears_nan`. `out` may be `in` itself. */
    void (*add_offsets)(const void *in, const float *offsets, float sign, bool clears_nan,
                        float *out, size_t count);
    /* The Walsh-Hadamard transform of a power of two of values, unscaled and in place. */
    void (*hadamard)(float *values, size_t count);
    void (*dot_products)(const struct panel *, double out[PANEL_ROWS][PANEL_QUERIES]);
    void (*squared_distances)(const struct panel *, double out[PANEL_ROWS][PANEL_QUERIES]);

    /*
     * Reads up to `most` JSON numbers that each have a comma after them, as the float32 nearest to
     * their nearest double. It may stop at any number, and does at one of which it is not sure.
     * Returns how many it read, and moves the text past their last comma. It may write all `most`.
     */
    size_t (*read_floats)(const char **text, const char *end, float *out, size_t most);
    /* Between groups of four characters and three bytes. A stray character gives false. */
    bool (*decode_base64)(const char *text, uint8_t *out, size_t groups);
    void (*encode_base64)(const uint8_t *in, char *text, size_t groups);
};

/* Turns a float's bits into an integer that sorts as the float does, and back again. */
static inline int32_t order_key(int32_t bits)
{
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

static inline uint64_t in_each_byte(uint8_t byte)
{
    return byte * UINT64_C(0x0101010101010101);
}

INLINE bool clamps_first(enum form form)
{
    return form <= FORM_SHIFTED_TRUNC;
}

/* Whether a form's kernels take runs of blocks. */
INLINE bool takes_blocks(enum form form)
{
    return form >= FORM_QUOTIENT_EVEN && form <= FORM_CLAMP && form != FORM_QUOTIENT_FLOOR;
}

INLINE bool is_weight_form(enum form form)
{
    return form >= FORM_WEIGHT_F32 && form <= FORM_SHIFTED_WEIGHT_BF16;
}

/* The weight forms are numbered in the order of their precisions. */
INLINE enum dtype precision_of(enum form form)
{
    return DTYPE_FLOAT32 + (form - FORM_WEIGHT_F32) % 3;
}

/* Whether a coefficient can differ between the values of a run. If not, only column 0 is read. */
INLINE bool varies(enum form form, enum coefficient k)
{
    return !takes_blocks(form) || form >= FORM_LINEAR || k == SCALE || k == OFFSET;
}

/* The bytes of one value in a kernel's input or output, where no codes are packed. */
INLINE size_t width_of(enum dtype type)
{
    return divide_up(dtypes[type].bits, 8);
}

/* A map has float32 on one side, and `type` on the other. */
INLINE enum dtype map_input(enum form form, enum dtype type)
{
    return form == FORM_LINEAR ? type : DTYPE_FLOAT32;
}

INLINE enum dtype map_output(enum form form, enum dtype type)
{
    return form == FORM_LINEAR ? DTYPE_FLOAT32 : type;
}

/* X(form, type) for every entry of `map`. */
#define EACH_CODE_TYPE(X, form) \
    X(form, INT8) X(form, UINT8) X(form, INT16) X(form, UINT16) X(form, INT32)
#define EACH_PRECISION(X, form, type) X(form##_F32, type) X(form##_F16, type) X(form##_BF16, type)
// clang-format off
#define EACH_MAP(X)                         \
    EACH_PRECISION(X, WEIGHT, INT8)         \
    EACH_PRECISION(X, WEIGHT, E4M3)         \
    EACH_PRECISION(X, WEIGHT, E2M1)         \
    EACH_PRECISION(X, SHIFTED_WEIGHT, INT8) \
    EACH_CODE_TYPE(X, SCALED_EVEN)          \
    EACH_CODE_TYPE(X, SCALED_AWAY)          \
    EACH_CODE_TYPE(X, SHIFTED_AWAY)         \
    EACH_CODE_TYPE(X, SHIFTED_TRUNC)        \
    EACH_CODE_TYPE(X, ROUNDED_FIRST)        \
    EACH_CODE_TYPE(X, QUOTIENT_EVEN)        \
    EACH_CODE_TYPE(X, QUOTIENT_AWAY)        \
    X(QUOTIENT_FLOOR, INT8)                 \
    X(QUOTIENT_FLOOR, UINT8)                \
    X(QUOTIENT_MINIFLOAT, E4M3)             \
    X(QUOTIENT_MINIFLOAT, E5M2)             \
    X(QUOTIENT_MINIFLOAT, E2M1)             \
    X(FAKE_PRODUCT, FLOAT32)                \
    X(FAKE_QUOTIENT, FLOAT32)               \
    EACH_CODE_TYPE(X, LINEAR)               \
    X(LINEAR, FLOAT32)                      \
    X(CLAMP, FLOAT32)                       \
    X(ROUND_TRIP_EVEN, FLOAT32)             \
    X(ROUND_TRIP_UP, FLOAT32)
// clang-format on

struct isa {
    const char *name;
    const struct kernels *kernels;
    bool (*runs_here)(void);
};

/* The instruction sets of this build, from the scalar reference up; a null name ends the list. */
extern const struct isa isas[];
const struct isa *isa_best(void);
