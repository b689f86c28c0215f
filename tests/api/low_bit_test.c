/* Packed codes, minifloats and blocks, against plain restatements of their formulas. */
#include <math.h>

#include "tests/support/expect.h"
#include "tests/support/random.h"

static double minifloat_value(enum dtype type, unsigned code)
{
    const struct dtype_traits *t = &dtypes[type];
    unsigned sign = 1u << (t->bits - 1), field = (code & (sign - 1)) >> t->mantissa_bits;
    double fraction = ldexp(code & ((1u << t->mantissa_bits) - 1), -t->mantissa_bits);
    return (code & sign ? -1 : 1) * (field ? ldexp(1 + fraction, t->least_exponent + (int)field - 1)
                                           : ldexp(fraction, t->least_exponent));
}

/* By trying every code. */
static unsigned nearest_minifloat(enum dtype type, float x)
{
    unsigned best = 0;
    for (unsigned code = 1; code < 1u << (dtypes[type].bits - 1) &&
                            minifloat_value(type, code) <= (double)dtypes[type].highest;
         code++) {
        double middle = (minifloat_value(type, code - 1) + minifloat_value(type, code)) / 2;
        if (fabsf(x) > middle || (fabsf(x) == middle && code % 2 == 0))
            best = code;
    }
    return best | (unsigned)(signbit(x) != 0) << (dtypes[type].bits - 1);
}

struct blocking {
    size_t outer, length, inner, size;
};

static size_t block_of(struct blocking b, size_t i)
{
    return (i / b.inner / b.length * divide_up(b.length, b.size) +
            i / b.inner % b.length / b.size) *
               b.inner +
           i % b.inner;
}

static int nearest_code(enum dtype type, float quotient, float zero)
{
    return is_minifloat(type)
               ? (int)nearest_minifloat(type, quotient)
               : (int)fminf(fmaxf(rintf(quotient) + zero, (float)dtypes[type].lowest),
                            (float)dtypes[type].highest);
}

static float value_of(enum dtype type, int code)
{
    return is_minifloat(type) ? (float)minifloat_value(type, (unsigned)code) : (float)code;
}

/* What a safetensors reply must hold after its header, and the floats that it stands for. */
static struct blob by_the_formula(enum dtype type, bool is_mx, struct blocking b, const float *x,
                                  float *restored)
{
    size_t count = b.outer * b.length * b.inner, blocks = block_of(b, count - 1) + 1;
    float low = (float)dtypes[type].lowest, high = (float)dtypes[type].highest;
    float *mins = calloc(4 * blocks, sizeof(float)), *maxes = mins + blocks,
          *scales = maxes + blocks, *zeros = scales + blocks;
    uint8_t *codes = calloc(count, 1);
    struct blob reply = {0};
    for (size_t i = 0; i < count; i++) {
        mins[block_of(b, i)] = fminf(mins[block_of(b, i)], isinf(x[i]) ? 0 : x[i]);
        maxes[block_of(b, i)] = fmaxf(maxes[block_of(b, i)], isinf(x[i]) ? 0 : x[i]);
    }
    for (size_t k = 0; k < blocks; k++) {
        float peak = fmaxf(-mins[k], maxes[k]),
              scale = is_minifloat(type) ? peak / high : (maxes[k] - mins[k]) / (high - low);
        int exponent = peak > 0 ? ilogbf(peak) - ilogbf(high) : -127;
        scales[k] = is_mx ? ldexpf(1, exponent) : scale > 0 ? scale : 1;
        zeros[k] = is_minifloat(type) ? 0 : rintf(low - mins[k] / scales[k]);
        blob_add(&reply, is_mx ? (void *)&(uint8_t){(uint8_t)(exponent + 127)} : &scales[k],
                 is_mx ? 1 : sizeof(float));
    }
    for (size_t k = 0; k < blocks && !is_minifloat(type); k++)
        blob_add(&reply, &(int){(int)zeros[k]}, 1);
    for (size_t i = 0; i < count; i++) {
        size_t k = block_of(b, i);
        float quotient = (isnan(x[i]) ? 0 : x[i]) / scales[k];
        int code = nearest_code(type, quotient, zeros[k]);
        restored[i] = (value_of(type, code) - zeros[k]) * scales[k] + 0.0f;
        codes[is_packed(type) ? i / 2 : i] |=
            (uint8_t)(is_packed(type) ? (code & 15) << i % 2 * 4 : code);
    }
    blob_add(&reply, codes, dtype_bytes(type, count));
    free(mins);
    free(codes);
    return reply;
}

static void expect_blocks(enum dtype type, bool is_mx, struct blocking b, uint64_t *seed)
{
    size_t count = b.outer * b.length * b.inner;
    SCOPED_BLOB floats = random_floats(random_bits(seed), count);
    SCOPED_BLOB restored = random_floats(0, count);
    float *x = memset(floats.data, 0, min_size(count, 40) * sizeof(float));
    for (size_t i = 0; i < 3; i++)
        x[random_below(seed, count)] = (float[]){NAN, INFINITY, -INFINITY}[i];
    SCOPED_BLOB wanted = by_the_formula(type, is_mx, b, x, (float *)restored.data);
    SCOPED_BLOB target = {0};
    blob_printf(&target, "quantize?format=safetensors&non_finite=clamp&T=%s&mode=%s&block_size=%zu",
                dtypes[type].code_name, is_mx ? "MX" : "AFFINE", b.size);
    if (b.outer > 1)
        blob_printf(&target, "&axis=1&shape=-1,%zu,%zu", b.length, b.inner);
    else /* the axis itself is open-ended */
        blob_printf(&target, "&axis=0&shape=-1,%zu", b.inner);
    for (const struct isa *isa = isas; isa->name; isa++) {
        for (uint64_t cut = 0; cut < 2 && isa->runs_here(); cut++) {
            SCOPED_ANSWER codes =
                succeed((struct call){target.data, blob_bytes(floats), RAW, .cut_seed = cut,
                                      .longest_piece = 3000, .isa = isa});
            cr_assert(same_bytes(safetensors_data(codes.body), blob_bytes(wanted)), "%s: %s",
                      isa->name, target.data);
            expect_bytes((struct call){"dequantize?format=raw", blob_bytes(codes.body),
                                       .cut_seed = cut, .longest_piece = 300, .isa = isa},
                         blob_bytes(restored));
        }
    }
}

Test(low_bit, blocks_of_every_layout_follow_the_formula_and_come_back)
{
    static const struct blocking layouts[] = {
        {1, 4999, 1, 32},   {9, 512, 1, 16},   {7, 333, 1, 32}, {5, 1001, 1, 128}, {3, 999, 1, 48},
        {2, 4501, 1, 4096}, {301, 5, 1, 64},   {11, 9, 1, 1},   {3, 23, 5, 7},     {1, 70, 33, 16},
        {2, 67, 129, 32},   {1, 999, 3, 1000}, {9, 100, 1, 25}};
    uint64_t seed = 1;
    for (const struct blocking *b = layouts; b < layouts + COUNT_OF(layouts); b++) {
        expect_blocks(DTYPE_INT8, false, *b, &seed);
        for (enum dtype type = DTYPE_INT4; type <= DTYPE_E2M1; type++)
            for (int is_mx = 0; is_mx <= is_minifloat(type); is_mx++)
                expect_blocks(type, is_mx, *b, &seed);
    }
}

Test(low_bit, every_tie_of_a_minifloat_goes_to_the_even_code)
{
    for (enum dtype type = DTYPE_E4M3; type <= DTYPE_E2M1; type++) {
        SCOPED_BLOB floats = {0};
        SCOPED_BLOB wanted = {0};
        for (unsigned code = 0; code + 1 < 1u << dtypes[type].bits; code++) {
            float tie =
                (float)((minifloat_value(type, code) + minifloat_value(type, code + 1)) / 2);
            float x[] = {tie, nextafterf(tie, 0), nextafterf(tie, 2 * tie), -0.0f};
            blob_add(&floats, x, sizeof x);
            for (size_t i = 0; i < COUNT_OF(x); i++)
                blob_printf(&wanted, "%c%u", wanted.size ? ',' : '[',
                            nearest_minifloat(type, x[i]));
        }
        SCOPED_BLOB target = {0};
        blob_printf(&target, "quantize?scale=1&format=json&T=%s", dtypes[type].code_name);
        for (const struct isa *isa = isas; isa->name; isa++)
            if (isa->runs_here())
                expect_text((struct call){target.data, blob_bytes(floats), RAW, .isa = isa},
                            wanted.data);
    }
}

#define TENSOR(name, dtype, shape, from, to)                                                       \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" #from "," #to \
    "]}"

Test(low_bit, codes_are_read_however_they_are_carried)
{
    struct bytes nine = BYTES_OF(uint8_t, 0x21, 0x43, 0x65, 0x87, 0xf9);
    expect_text((struct call){"dequantize?T=uint4&scale=1&shape=3,3", nine, RAW, .accept = JSON},
                "[[1,2,3],[4,5,6],[7,8,9]]");
    expect_text((struct call){"dequantize?T=uint4&scale=1&shape=-1,3", nine, RAW, .accept = JSON},
                "[[1,2,3],[4,5,6],[7,8,9]]");
    expect_text((struct call){"dequantize?T=int4&scale=1", nine, RAW, .accept = JSON},
                "[1,2,3,4,5,6,7,-8,-7,-1]");
    expect_refusal((struct call){"dequantize?T=int4&scale=1&shape=8", nine, .type = RAW},
                   SHAPE_MISMATCH, "10 values");
    SCOPED_BLOB fortran = npy_file(1, "{'descr':'|u1','fortran_order':True,'shape':(2,2)}",
                                   (struct bytes){nine.data, 4});
    expect_text((struct call){"dequantize?T=uint4&scale=1", blob_bytes(fortran), .accept = JSON},
                "[[1,2,5,6],[3,4,7,8]]");
    static const char *const files[][3] = {
        {"dequantize?T=int4",
         "{" TENSOR("output", "U8", "2,1", 0, 2) "," TENSOR("scale", "U8", "", 2, 3) "}",
         "[[-16,6],[2,-8]]"},
        {"dequantize",
         "{" TENSOR("output", "F8_E4M3", "2", 0, 2) "," TENSOR("scale", "U8", "", 2, 3) "}",
         "[2,-4.5]"},
        {"dequantize",
         "{" TENSOR("output", "F4", "4", 0, 2) "," TENSOR("scale", "U8", "", 2, 3) "}",
         "[0,3,1,-4]"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        SCOPED_BLOB file = safetensors_file(files[i][1], BYTES_OF(uint8_t, 0x38, 0xc1, 2));
        expect_text((struct call){files[i][0], blob_bytes(file), .accept = JSON}, files[i][2]);
    }
    expect_refusal((struct call){"dequantize?T=float8_e4m3fn&scale=1", BYTES_OF(uint8_t, 1, 0xff),
                                 .type = RAW},
                   MALFORMED_BODY, "255 at position 1");
    expect_refusal((struct call){"dequantize?T=float8_e5m2&scale=1", .body = bytes_of("[124]")},
                   MALFORMED_BODY, "finite");
    expect_refusal((struct call){"dequantize?T=float4_e2m1fn&scale=1", .body = bytes_of("[16]")},
                   MALFORMED_BODY, "4-bit");
}

Test(low_bit, a_bare_reply_describes_its_bytes)
{
    expect_headers((struct call){"quantize?T=int4&scale=1&shape=1,4", BYTES_OF(float, 1, 2, 3, 4),
                                 .type = RAW},
                   "uint8\nQuantd-Shape: 1,2\n");
    expect_headers((struct call){"quantize?T=int4&scale=1&shape=4,1", BYTES_OF(float, 1, 2, 3, 4),
                                 .type = RAW},
                   "uint8\nQuantd-Shape: 2\n");
}

Test(low_bit, a_block_names_what_it_cannot_hold)
{
    expect_refusal((struct call){"quantize?T=int4&block_size=2", .body = bytes_of("[1,2,NaN]")},
                   NON_FINITE_INPUT, "position 2");
    expect_refusal((struct call){"quantize?T=int4&block_size=2", .body = bytes_of("[3e38,-3e38]")},
                   INVALID_PARAMETER, "overflow");
    expect_json("quantize?T=int4&block_size=2", "[[],[]]", "\"output\":[[],[]],\"scale\":[[],[]]");
}

Test(low_bit, evaluate_counts_the_scales_among_the_bits)
{
    SCOPED_BLOB floats = random_floats(1, 128);
    static const char *const cases[][2] = {
        {"evaluate?T=float4_e2m1fn&mode=MX", "_value\":4.25"},
        {"evaluate?T=quint4&block_size=32", "_value\":5.25"},
        {"evaluate?T=float8_e5m2", "_value\":8.25"},
        {"evaluate?T=qint8", "_value\":8.5"},
        {"evaluate?T=qint8&mode=BINARY", "_value\":1}"},
        {"evaluate?T=qint16&block_size=1&shape=-1,4&metric=l2", "\"recall_at_10\":1}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text((struct call){cases[i][0], blob_bytes(floats), .type = RAW}, cases[i][1]);
}

Test(low_bit, blocks_from_the_data_keep_only_their_codes_and_scales)
{
    SCOPED_BLOB floats = random_floats(2, 1 << 21);
    static const char *const targets[] = {"quantize?T=quint4&block_size=32",
                                          "quantize?T=quint4&block_size=32&shape=-1,1024&axis=0"};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        expect_headers((struct call){targets[i], blob_bytes(floats), RAW, .accept = SAFETENSORS,
                                     .cut_seed = 1, .longest_piece = 60000, .max_memory = 2 << 20},
                       SAFETENSORS);
}
