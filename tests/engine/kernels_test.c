#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "tests/engine/compare_kernels.h"
#include "tests/engine/numbers.h"

static void compare_isa(const char *name)
{
    for (const struct isa *isa = isas; isa->name; isa++) {
        if (!strcmp(isa->name, name) && isa->runs_here()) {
            cr_assert_eq(compare_kernels(isa->kernels), 0);
            return;
        }
    }
    cr_skip_test("this CPU has no %s", name);
}

Test(kernels, avx2_matches_the_reference)
{
    compare_isa("avx2");
}

Test(kernels, avx512_matches_the_reference)
{
    compare_isa("avx512");
}

Test(kernels, neon_matches_the_reference)
{
    compare_isa("neon");
}

Test(kernels, widening_gives_the_values_that_the_formats_define)
{
    static const struct {
        enum dtype type;
        float value;
        uint64_t bits;
    } cases[] = {
        {DTYPE_FLOAT16, 65504, 0x7bff},
        {DTYPE_FLOAT16, -0x1p-24f, 0x8001},
        {DTYPE_FLOAT16, 0x1.554p-2f, 0x3555},
        {DTYPE_FLOAT16, INFINITY, 0x7c00},
        {DTYPE_BFLOAT16, 3.140625f, 0x4049},
        {DTYPE_INT8, -128, 0x80},
        {DTYPE_UINT16, 65535, 0xffff},
        {DTYPE_INT32, 16777216, 16777217},
        {DTYPE_UINT32, 0x1p32f, UINT32_MAX},
        {DTYPE_INT64, -1, UINT64_MAX},
        {DTYPE_FLOAT64, 0.1f, 0x3fb999999999999a},
        /* Just over a tie: by way of a double it would become the tie, and round down. */
        {DTYPE_UINT64, 0x1.000002p63f, 0x8000008000000001},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        float value;
        isa_best()->kernels->widen[cases[i].type](&cases[i].bits, &value, 1);
        cr_expect_eq(value, cases[i].value, "case %zu gives %a", i, (double)value);
    }
}

/* QUANTD_NUMBERS=100000000 makes a long run of it. */
Test(kernels, the_number_reader_agrees_with_the_c_library)
{
    const char *setting = getenv("QUANTD_NUMBERS");
    size_t count = setting ? strtoul(setting, NULL, 10) : 300000;
    if (isa_best() == isas)
        cr_skip_test("this CPU has no vector kernels");
    for (const struct isa *isa = isas + 1; isa->name; isa++) {
        if (!isa->runs_here())
            continue;
        struct number_tally tally = misread_numbers(isa->kernels, 2, count);
        cr_expect(!tally.wrong && tally.read > count / 2, "%s: %zu wrong of %zu", isa->name,
                  tally.wrong, tally.read);
    }
}
