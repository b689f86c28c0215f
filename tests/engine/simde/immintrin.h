/* Stands in for the compiler's header, so that the AVX-512 kernels run on any CPU. */
#pragma once

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

/* What SIMDe 0.7 lacks, from two halves that it has. */
#undef _MM_FROUND_NO_EXC
#define _MM_FROUND_NO_EXC SIMDE_MM_FROUND_NO_EXC
#undef _mm512_mask_cmp_ps_mask
#define _mm512_mask_cmp_ps_mask(mask, a, b, how) ((mask)&_mm512_cmp_ps_mask(a, b, how))

#define BY_HALVES(name, in_type, in_half, out_type, out_half)             \
    static inline out_type halves_##name(in_type whole)                   \
    {                                                                     \
        union {                                                           \
            in_type whole;                                                \
            in_half half[2];                                              \
        } in = {whole};                                                   \
        union {                                                           \
            out_half half[2];                                             \
            out_type whole;                                               \
        } out = {{_mm256_##name(in.half[0]), _mm256_##name(in.half[1])}}; \
        return out.whole;                                                 \
    }
BY_HALVES(cvtph_ps, __m256i, __m128i, __m512, __m256)
BY_HALVES(cvtps_epi32, __m512, __m256, __m512i, __m256i)
BY_HALVES(cvttps_epi32, __m512, __m256, __m512i, __m256i)
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_epi32
#undef _mm512_cvttps_epi32
#define _mm512_cvtph_ps halves_cvtph_ps
#define _mm512_cvtps_epi32 halves_cvtps_epi32
#define _mm512_cvttps_epi32 halves_cvttps_epi32

/* What it lacks, and C's own conversion of each lane does. */
#define SIXTEEN(type) type __attribute__((vector_size(16 * sizeof(type))))
#define BY_LANES(v, from, to) __builtin_convertvector((SIXTEEN(from))(v), SIXTEEN(to))
#define _mm512_cvtepi8_epi32(v) ((__m512i)BY_LANES(v, int8_t, int32_t))
#define _mm512_cvtepu8_epi32(v) ((__m512i)BY_LANES(v, uint8_t, int32_t))
#define _mm512_cvtepi16_epi32(v) ((__m512i)BY_LANES(v, int16_t, int32_t))
#define _mm512_cvtepu16_epi32(v) ((__m512i)BY_LANES(v, uint16_t, int32_t))
#define _mm512_cvtepi32_ps(v) ((__m512)BY_LANES(v, int32_t, float))

/* Its own macro lacks parentheses around this argument, and so misreads A | B. */
#undef _mm512_roundscale_ps
#define _mm512_roundscale_ps(v, how) simde_mm512_roundscale_ps(v, (how))

/* Two more that it lacks, by Intel's description: two picks from `a` and then two from `b`. */
static inline __m512 pick_fours(__m512 a, __m512 b, int picks, int stride)
{
    __m512 out = a;
    for (int i = 0; i < 16; i++) {
        int place = i / stride % 4;
        out[i] = (place < 2 ? a : b)[i + ((picks >> 2 * place & 3) - place) * stride];
    }
    return out;
}
#undef _mm512_shuffle_ps
#undef _mm512_shuffle_f32x4
#define _mm512_shuffle_ps(a, b, picks) pick_fours(a, b, picks, 1)
#define _mm512_shuffle_f32x4(a, b, picks) pick_fours(a, b, picks, 4)

/* It lacks this one too. The compiler's own conversion rounds to even, as the instruction does. */
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(v, how) ((__m256i)BY_LANES(v, float, _Float16))

/* BMI1 is not among its instruction sets. */
#define _tzcnt_u64(bits) ((bits) ? __builtin_ctzll(bits) : 64)

/* Its own rounds twice. */
static inline __m512 fused(__m512 a, __m512 b, __m512 c)
{
    for (int i = 0; i < 16; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}
#undef _mm512_fmadd_ps
#define _mm512_fmadd_ps fused
