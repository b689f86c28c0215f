/* The primitives of simd_text.h in AVX2. AVX-512 uses them too, as numbers are short. */
#pragma once

#include <immintrin.h>

#include "engine/kernels/kernels.h"

enum { TEXT_BYTES = 32 };
typedef int8_t text_vec __attribute__((vector_size(TEXT_BYTES)));

INLINE text_vec text_load(const void *in)
{
    return (text_vec)_mm256_loadu_si256(in);
}

INLINE void text_store(void *out, text_vec v)
{
    _mm256_storeu_si256(out, (__m256i)v);
}

INLINE uint32_t text_marks(text_vec mask)
{
    return (uint32_t)_mm256_movemask_epi8((__m256i)mask);
}

INLINE __m256i in_both_halves(const void *bytes)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(bytes));
}

INLINE text_vec text_look_up(const int8_t table[16], text_vec index)
{
    return (text_vec)_mm256_shuffle_epi8(in_both_halves(table), (__m256i)index);
}

/* Neighbours join into numbers of two, four and eight digits. */
INLINE double text_fraction(const void *text, size_t count)
{
    static const int8_t masks[48] = {15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15,
                                     15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15,
                                     15, 15, 15, 15, 15, 15, 15, 15, 15, 15};
    __m128i digits = _mm_loadu_si128(text) & _mm_loadu_si128((const void *)(masks + 32 - count));
    __m128i fours = _mm_madd_epi16(_mm_maddubs_epi16(digits, _mm_set1_epi16(10 | 1 << 8)),
                                   _mm_set1_epi32(100 | 1 << 16));
    __m128d eights = _mm_cvtepi32_pd(
        _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(10000 | 1 << 16)));
    eights *= _mm_setr_pd(1e-8, 1e-16);
    return eights[0] + eights[1];
}

INLINE void text_store_sextets(uint8_t *out, text_vec sextets)
{
    static const int8_t big_endian[16] = {2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12};
    __m256i twelves = _mm256_maddubs_epi16((__m256i)sextets, _mm256_set1_epi16(64 | 1 << 8));
    __m256i bytes = _mm256_shuffle_epi8(
        _mm256_madd_epi16(twelves, _mm256_set1_epi32(4096 | 1 << 16)), in_both_halves(big_endian));
    _mm_storeu_si128((void *)out, _mm256_castsi256_si128(bytes));
    _mm_storeu_si128((void *)(out + 12), _mm256_extracti128_si256(bytes, 1));
}

INLINE text_vec text_load_sextets(const uint8_t *in)
{
    typedef uint32_t words __attribute__((vector_size(TEXT_BYTES)));
    static const int8_t big_endian[16] = {2, 1, 0, -1, 5, 4, 3, -1, 8, 7, 6, -1, 11, 10, 9, -1};
    __m256i halves =
        _mm256_inserti128_si256(in_both_halves(in), _mm_loadu_si128((const void *)(in + 12)), 1);
    words v = (words)_mm256_shuffle_epi8(halves, in_both_halves(big_endian));
    return (text_vec)(v >> 18 | (v >> 4 & 0x3f00) | (v << 10 & 0x3f0000) | (v << 24 & 0x3f000000));
}
