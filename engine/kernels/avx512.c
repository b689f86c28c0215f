/* The primitives of simd.h in AVX-512 F, BW, DQ and VL. */
#include <immintrin.h>
#include <string.h>

#include "engine/kernels/avx2_text.h"
#include "engine/kernels/kernels.h"

enum { LANES = 16 };
typedef float vec __attribute__((vector_size(64)));
typedef __m512i ivec;

INLINE vec vec_load(const void *in)
{
    return _mm512_loadu_ps(in);
}

INLINE void vec_store(void *out, vec v)
{
    _mm512_storeu_ps(out, v);
}

INLINE vec vec_load_float16(const void *in)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(in));
}

INLINE vec vec_load_codes(const void *in, enum dtype type)
{
    switch (type) {
    case DTYPE_INT8:
        return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(in)));
    case DTYPE_UINT8:
        return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(in)));
    case DTYPE_INT16:
        return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256(in)));
    case DTYPE_UINT16:
        return _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm256_loadu_si256(in)));
    default:
        return _mm512_cvtepi32_ps(_mm512_loadu_si512(in));
    }
}

INLINE vec vec_splat(float value)
{
    return _mm512_set1_ps(value);
}

INLINE vec vec_or(vec a, vec b)
{
    return _mm512_or_ps(a, b);
}

INLINE vec vec_min(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

INLINE vec vec_max(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vec vec_even(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vec vec_trunc(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

INLINE vec vec_floor(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE vec vec_round_to_float16(vec v)
{
    return _mm512_cvtph_ps(_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE bool vec_any_nan(vec a, vec b, vec c, vec d)
{
    return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), c, d, _CMP_ORD_Q) !=
           0xffff;
}

INLINE vec vec_zero_nan(vec v)
{
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(v, v, _CMP_ORD_Q), v);
}

INLINE vec vec_with_sign(vec size, vec of)
{
    return vec_or(size, _mm512_and_ps(of, vec_splat(-0.0f)));
}

INLINE unsigned vec_positive_bits(vec v)
{
    ivec backwards = _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_cmp_ps_mask(_mm512_permutexvar_ps(backwards, v), vec_splat(0), _CMP_GT_OQ);
}

/* The first two levels work within each quarter of a vector, and the last two on whole quarters. */
INLINE vec vec_evens(vec a, vec b, size_t level)
{
    return level < 2 ? _mm512_shuffle_ps(a, b, 0x88) : _mm512_shuffle_f32x4(a, b, 0x88);
}

INLINE vec vec_odds(vec a, vec b, size_t level)
{
    return level < 2 ? _mm512_shuffle_ps(a, b, 0xdd) : _mm512_shuffle_f32x4(a, b, 0xdd);
}

INLINE vec vec_add_neighbours(vec a, vec b)
{
    ivec order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
    return (vec)_mm512_permutexvar_epi64(order, (ivec)(vec_evens(a, b, 0) + vec_odds(a, b, 0)));
}

INLINE ivec ivec_even(vec v)
{
    return _mm512_cvtps_epi32(v);
}

INLINE ivec ivec_trunc(vec v)
{
    return _mm512_cvttps_epi32(v);
}

INLINE ivec ivec_saturate(ivec codes, vec from)
{
    return _mm512_mask_mov_epi32(codes, _mm512_cmp_ps_mask(from, vec_splat(0x1p31f), _CMP_GE_OQ),
                                 _mm512_set1_epi32(INT32_MAX));
}

INLINE ivec ivec_raise_low_byte(ivec v, uint8_t least)
{
    return _mm512_max_epu8(v, _mm512_set1_epi32(least));
}

INLINE ivec ivec_join_low_bytes(ivec v, uint8_t weight)
{
    return _mm512_maddubs_epi16(v, _mm512_set1_epi32(1 | weight << 8));
}

INLINE ivec pack_bytes(enum dtype type, ivec front, ivec back)
{
    return type == DTYPE_UINT8 ? _mm512_packus_epi16(front, back) : _mm512_packs_epi16(front, back);
}

/* From a code that is in every lane. */
INLINE ivec fill_bytes(enum dtype type, ivec code)
{
    ivec words = _mm512_packs_epi32(code, code);
    return pack_bytes(type, words, words);
}

/* Packing works within each quarter of a vector, so a permutation restores the order. */
INLINE void store_bytes(void *out, ivec bytes)
{
    ivec order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm512_storeu_si512(out, _mm512_permutexvar_epi32(order, bytes));
}

INLINE void ivec_store_codes(void *out, enum dtype type, const ivec codes[4])
{
    ivec front = type == DTYPE_UINT16 ? _mm512_packus_epi32(codes[0], codes[1])
                                      : _mm512_packs_epi32(codes[0], codes[1]);
    ivec back = type == DTYPE_UINT16 ? _mm512_packus_epi32(codes[2], codes[3])
                                     : _mm512_packs_epi32(codes[2], codes[3]);
    if (type == DTYPE_INT16 || type == DTYPE_UINT16) {
        ivec order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
        _mm512_storeu_si512(out, _mm512_permutexvar_epi64(order, front));
        _mm512_storeu_si512((char *)out + sizeof front, _mm512_permutexvar_epi64(order, back));
        return;
    }
    store_bytes(out, pack_bytes(type, front, back));
}

/* NaN and overflows convert to the lowest int32, which packs to the lowest int16. */
INLINE bool ivec_store_clamped(void *out, enum dtype type, const ivec codes[4], const ivec ends[2])
{
    ivec front = _mm512_packs_epi32(codes[0], codes[1]),
         back = _mm512_packs_epi32(codes[2], codes[3]);
    ivec bytes = pack_bytes(type, front, back), least = fill_bytes(type, ends[0]),
         most = fill_bytes(type, ends[1]);
    store_bytes(out, type == DTYPE_UINT8 ? _mm512_min_epu8(_mm512_max_epu8(bytes, least), most)
                                         : _mm512_min_epi8(_mm512_max_epi8(bytes, least), most));
    return !_mm512_cmple_epi16_mask(_mm512_min_epi16(front, back), _mm512_set1_epi16(INT16_MIN));
}

#define KERNELS avx512_kernels
#include "engine/kernels/simd.h"
