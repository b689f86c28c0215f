/* Compiled for the baseline CPU, unlike the tables that it chooses from. */
#include "engine/kernels/kernels.h"

extern const struct kernels scalar_kernels, avx2_kernels, avx512_kernels, neon_kernels;

static bool always(void)
{
    return true;
}

#ifdef HAVE_AVX2
/* The kernels also use F16C, which every CPU with AVX2 has. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2");
}
#endif

#ifdef HAVE_AVX512
static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
}
#endif

const struct isa isas[] = {
    {"scalar", &scalar_kernels, always},
#ifdef HAVE_AVX2
    {"avx2", &avx2_kernels, has_avx2},
#endif
#ifdef HAVE_AVX512
    {"avx512", &avx512_kernels, has_avx512},
#endif
#ifdef HAVE_NEON
    {"neon", &neon_kernels, always},
#endif
    {0},
};

const struct isa *isa_best(void)
{
    const struct isa *best = isas;
    for (const struct isa *isa = isas; isa->name; isa++)
        if (isa->runs_here())
            best = isa;
    return best;
}
