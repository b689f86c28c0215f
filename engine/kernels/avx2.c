/* The primitives of simd.h in AVX2 with F16C and BMI1. */
#include <immintrin.h>
#include <string.h>

#include "engine/kernels/avx2_text.h"
#include "engine/kernels/kernels.h"

enum { LANES = 8 };
typedef float vec __attribute__((vector_size(32)));
typedef __m256i ivec;

INLINE vec vec_load(const void *in)
{
    return _mm256_loadu_ps(in);
}

INLINE void vec_store(void *out, vec v)
{
    _mm256_storeu_ps(out, v);
}

INLINE vec vec_load_float16(const void *in)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(in));
}

INLINE vec vec_load_codes(const void *in, enum dtype type)
{
    switch (type) {
    case DTYPE_INT8:
        return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(in)));
    case DTYPE_UINT8:
        return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(in)));
    case DTYPE_INT16:
        return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(in)));
    case DTYPE_UINT16:
        return _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_loadu_si128(in)));
    default:
        return _mm256_cvtepi32_ps(_mm256_loadu_si256(in));
    }
}

INLINE vec vec_splat(float value)
{
    return _mm256_set1_ps(value);
}

INLINE vec vec_or(vec a, vec b)
{
    return _mm256_or_ps(a, b);
}

INLINE vec vec_min(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

INLINE vec vec_max(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vec vec_even(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vec vec_trunc(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

INLINE vec vec_floor(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE vec vec_round_to_float16(vec v)
{
    return _mm256_cvtph_ps(_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE bool vec_any_nan(vec a, vec b, vec c, vec d)
{
    return _mm256_movemask_ps(
        vec_or(_mm256_cmp_ps(a, b, _CMP_UNORD_Q), _mm256_cmp_ps(c, d, _CMP_UNORD_Q)));
}

INLINE vec vec_zero_nan(vec v)
{
    return _mm256_and_ps(v, _mm256_cmp_ps(v, v, _CMP_ORD_Q));
}

INLINE vec vec_with_sign(vec size, vec of)
{
    return vec_or(size, _mm256_and_ps(of, vec_splat(-0.0f)));
}

INLINE unsigned vec_positive_bits(vec v)
{
    vec reversed = _mm256_permutevar8x32_ps(v, _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(reversed, vec_splat(0), _CMP_GT_OQ));
}

/* Shuffles work within each half of a vector, so only the last level crosses them. */
INLINE vec vec_evens(vec a, vec b, size_t level)
{
    return level < 2 ? _mm256_shuffle_ps(a, b, 0x88) : _mm256_permute2f128_ps(a, b, 0x20);
}

INLINE vec vec_odds(vec a, vec b, size_t level)
{
    return level < 2 ? _mm256_shuffle_ps(a, b, 0xdd) : _mm256_permute2f128_ps(a, b, 0x31);
}

INLINE vec vec_add_neighbours(vec a, vec b)
{
    return (vec)_mm256_permute4x64_epi64((ivec)(vec_evens(a, b, 0) + vec_odds(a, b, 0)), 0xd8);
}

INLINE ivec ivec_even(vec v)
{
    return _mm256_cvtps_epi32(v);
}

INLINE ivec ivec_trunc(vec v)
{
    return _mm256_cvttps_epi32(v);
}

INLINE ivec ivec_saturate(ivec codes, vec from)
{
    /* An overflow converts to the lowest int32, whose complement is the highest. */
    return codes ^ _mm256_castps_si256(_mm256_cmp_ps(from, vec_splat(0x1p31f), _CMP_GE_OQ));
}

INLINE ivec ivec_raise_low_byte(ivec v, uint8_t least)
{
    return _mm256_max_epu8(v, _mm256_set1_epi32(least));
}

INLINE ivec ivec_join_low_bytes(ivec v, uint8_t weight)
{
    return _mm256_maddubs_epi16(v, _mm256_set1_epi32(1 | weight << 8));
}

INLINE ivec pack_bytes(enum dtype type, ivec front, ivec back)
{
    return type == DTYPE_UINT8 ? _mm256_packus_epi16(front, back) : _mm256_packs_epi16(front, back);
}

/* From a code that is in every lane. */
INLINE ivec fill_bytes(enum dtype type, ivec code)
{
    ivec words = _mm256_packs_epi32(code, code);
    return pack_bytes(type, words, words);
}

/* Packing works within each half of a vector, so a permutation restores the order. */
INLINE void store_bytes(void *out, ivec bytes)
{
    _mm256_storeu_si256(
        out, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

INLINE void ivec_store_codes(void *out, enum dtype type, const ivec codes[4])
{
    ivec front = type == DTYPE_UINT16 ? _mm256_packus_epi32(codes[0], codes[1])
                                      : _mm256_packs_epi32(codes[0], codes[1]);
    ivec back = type == DTYPE_UINT16 ? _mm256_packus_epi32(codes[2], codes[3])
                                     : _mm256_packs_epi32(codes[2], codes[3]);
    if (type == DTYPE_INT16 || type == DTYPE_UINT16) {
        _mm256_storeu_si256(out, _mm256_permute4x64_epi64(front, 0xd8));
        _mm256_storeu_si256((void *)((char *)out + sizeof front),
                            _mm256_permute4x64_epi64(back, 0xd8));
        return;
    }
    store_bytes(out, pack_bytes(type, front, back));
}

/* NaN and overflows convert to the lowest int32, which packs to the lowest int16. */
INLINE bool ivec_store_clamped(void *out, enum dtype type, const ivec codes[4], const ivec ends[2])
{
    ivec front = _mm256_packs_epi32(codes[0], codes[1]),
         back = _mm256_packs_epi32(codes[2], codes[3]);
    ivec bytes = pack_bytes(type, front, back), least = fill_bytes(type, ends[0]),
         most = fill_bytes(type, ends[1]);
    store_bytes(out, type == DTYPE_UINT8 ? _mm256_min_epu8(_mm256_max_epu8(bytes, least), most)
                                         : _mm256_min_epi8(_mm256_max_epi8(bytes, least), most));
    /* That is the one int16 whose absolute value is negative. */
    uint32_t signs =
        (uint32_t)_mm256_movemask_epi8(_mm256_abs_epi16(_mm256_min_epi16(front, back)));
    return !(signs & 0xaaaaaaaa);
}

#define KERNELS avx2_kernels
#include "engine/kernels/simd.h"
