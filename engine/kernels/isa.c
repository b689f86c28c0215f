/* Compiled for the baseline CPU, unlike the tables that it chooses from. */
#include "engine/kernels/kernels.h"

extern const struct kernels scalar_kernels, avx2_kernels, avx512_kernels, neon_kernels;

static bool always(void)
{
    return true;
}

/* Each asks for every feature that its file's flags (configure.ac) let the compiler use. */
#if defined HAVE_AVX2 || defined HAVE_AVX512
#include <cpuid.h>

static bool has_avx2(void)
{
    /* Clang's builtin has no name for F16C before version 19. */
    unsigned eax, ebx, features = 0, edx;
    __get_cpuid(1, &eax, &ebx, &features, &edx);
    return features & bit_F16C && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("avx") &&
           __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("sse4.1") &&
           __builtin_cpu_supports("ssse3") && __builtin_cpu_supports("sse3") &&
           __builtin_cpu_supports("popcnt") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("fma");
}
#endif

#ifdef HAVE_AVX512
static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("fma") && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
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
