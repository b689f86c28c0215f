#include <math.h>
#include <stdio.h>

#include "api/base/decimal.h"
#include "engine/run.h"
#include "engine/values.h"
#include "tests/support/expect.h"
#include "tests/support/random.h"
#include "tests/support/samples.h"

static void vary_cuts_and_isa(struct call call, void *seed)
{
    SCOPED_ANSWER whole = succeed(call);
    static const size_t longest[] = {1, 3, 17, 100, 1500};
    for (const struct isa *isa = isas; isa->name; isa++) {
        for (size_t i = 0; i < COUNT_OF(longest) && isa->runs_here(); i++) {
            call.isa = isa;
            call.cut_seed = random_bits(seed);
            call.longest_piece = longest[i];
            expect_bytes(call, blob_bytes(whole.body));
        }
    }
}

Test(properties, cuts_and_instruction_sets_change_no_byte)
{
    each_sample(203, vary_cuts_and_isa, &(uint64_t){1});
}

Test(properties, the_thread_count_changes_no_byte)
{
    static const char *const targets[] = {
        "quantize?T=qint8",
        "quantize?T=quint16&shape=-1,3&axis=1&format=safetensors",
        "quantize?T=qint32&shape=7,-1&axis=0&format=safetensors",
        "quantize_and_dequantize",
        "quantize?T=qint4&shape=-1,21&axis=1&format=safetensors",
        "quantize?T=qint4&shape=3,-1&axis=0&block_size=3&format=safetensors",
        "calibrate?T=qint8&method=percentile&shape=-1,21&axis=1",
        "evaluate?T=qint8&bins=9&shape=-1,840&metric=l2",
    };
    SCOPED_BLOB floats = random_floats(2, 840 * divide_up(POOL_THRESHOLD, 840));
    struct pool *pool = pool_create(5);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        SCOPED_ANSWER alone = succeed((struct call){targets[i], blob_bytes(floats), .type = RAW});
        expect_bytes((struct call){targets[i], blob_bytes(floats), RAW, .pool = pool},
                     blob_bytes(alone.body));
    }
    pool_destroy(pool);
}

Test(properties, the_format_changes_no_byte)
{
    SCOPED_BLOB floats = random_floats(3, (size_t)37 * 500);
    for (const struct mode *const *mode = modes; *mode; mode++) {
        char target[128];
        snprintf(target, sizeof target, "quantize?T=%s&mode=%s&shape=-1,37&axis=1&format=json",
                 *mode == &mx_mode ? "float4_e2m1fn" : "qint8", (*mode)->name);
        SCOPED_ANSWER first = succeed((struct call){target, blob_bytes(floats), .type = RAW});
        for (const struct format *const *format = formats; *format; format++) {
            SCOPED_BLOB file = matrix_file((*format)->name, blob_bytes(floats), 37);
            SCOPED_BLOB deflated = gzipped(blob_bytes(file), true);
            expect_bytes((struct call){target, blob_bytes(file), .type = (*format)->media_type},
                         blob_bytes(first.body));
            expect_bytes((struct call){target, blob_bytes(deflated), (*format)->media_type,
                                       .encoding = "deflate"},
                         blob_bytes(first.body));
        }
    }
}

Test(properties, codes_rise_with_the_input)
{
    enum { COUNT = 2000, ROUNDS = 60 };
    uint64_t seed = 4;
    for (const struct mode *const *mode = modes; *mode; mode++) {
        for (int round = 0; round < ROUNDS && (*mode)->fit && *mode != &mx_mode; round++) {
            enum dtype type =
                (enum dtype)random_below(&seed, (*mode)->bytes_only  ? DTYPE_INT16
                                                : (*mode)->has_scale ? DTYPE_INT32
                                                                     : DTYPE_INT32 + 1);
            float size = ldexpf(1, (int)random_below(&seed, 60) - 30),
                  x[COUNT] = {-INFINITY, -2 * size};
            for (size_t i = 2; i < COUNT; i++)
                x[i] = i % 2 ? nextafterf(x[i - 1], INFINITY)
                             : x[i - 1] + random_between(&seed, 0, size / 100);
            x[COUNT - 1] = INFINITY;
            char target[192];
            snprintf(
                target, sizeof target,
                "quantize?T=%s&mode=%s&min_range=%g&max_range=%g&ensure_minimum_range=0&shape=-1,1",
                dtypes[type].code_name, (*mode)->name,
                (double)random_between(&seed, -size, -size / 2),
                (double)random_between(&seed, size / 2, size));
            SCOPED_ANSWER answer = succeed((struct call){target, ARRAY_BYTES(x), .type = RAW});
            struct span codes = {type, answer.body.data, 0, COUNT};
            size_t falls = 0, rises = 0;
            for (size_t i = 1; i < COUNT; i++) { /* as doubles, which hold every code */
                double change = span_value(isas[0].kernels, span_part(codes, i, 1)) -
                                span_value(isas[0].kernels, span_part(codes, i - 1, 1));
                falls += change < 0;
                rises += change > 0;
            }
            cr_assert(!falls && rises > 50, "%s: %zu falls, %zu rises", target, falls, rises);
        }
    }
}

Test(properties, printed_floats_read_back_by_way_of_a_double)
{
    uint64_t seed = 5;
    size_t changed = 0;
    for (int i = 0; i < 300000; i++) {
        float value = 7.038531e-26f;
        char text[DECIMAL_BYTES + 1];
        if (i)
            memcpy(&value, &(uint64_t){random_bits(&seed)}, sizeof value);
        *print_float(text, value) = '\0';
        changed += isfinite(value) && (float)strtod(text, NULL) != value;
    }
    cr_expect_eq(changed, 0);
}

/* The C library's rounding, with as few places as read back. */
static void print_fewest_places(char *out, float value)
{
    int places = 0;
    do
        snprintf(out, DECIMAL_BYTES, "%.*f", places++, (double)value);
    while (strtof(out, NULL) != value);
}

Test(properties, everyday_floats_are_printed_with_the_fewest_places)
{
    static const float edges[] = {0, 1e-3f,     0.01f, 0.099999994f, 0.1f,     0.99999994f,
                                  1, 9.999999f, 10,    1e4f,         99999.99f};
    uint64_t seed = 6;
    for (size_t i = 0; i < 40000; i++) {
        uint64_t bits = random_bits(&seed);
        float digits = (float)(0x800000 | (bits & 0x7fffff) >> i / 2 % 24 << i / 2 % 24);
        float size =
            i / 2 < COUNT_OF(edges) ? edges[i / 2] : ldexpf(digits, (int)((bits >> 32) % 25) - 32);
        float value = i % 2 ? -size : size;
        char text[DECIMAL_BYTES + 1], expected[DECIMAL_BYTES];
        *print_float(text, value) = '\0';
        print_fewest_places(expected, value);
        cr_assert_str_eq(text, expected, "%a is %s, not %s", (double)value, text, expected);
    }
}
