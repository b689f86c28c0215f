/* The primitives of simd_text.h in AVX2. AVX-512 uses them too, as numbers are short. */
#pragma once

#include <immintrin.h>

#include "engine/kernels/kernels.h"

enum { TEXT_BYTES = 32 };
typedef int8_t text_vec __attribute__((vector_size(TEXT_BYTES)));
typedef double double_vec __attribute__((vector_size(TEXT_BYTES)));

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

INLINE int32_t first_mark(uint64_t marks)
{
    return (int32_t)_tzcnt_u64(marks);
}

INLINE __m256i in_both_halves(const void *bytes)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(bytes));
}

INLINE text_vec text_look_up(const int8_t table[16], text_vec index)
{
    return (text_vec)_mm256_shuffle_epi8(in_both_halves(table), (__m256i)index);
}

INLINE text_vec text_max(text_vec a, text_vec b)
{
    return (text_vec)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

INLINE __m256i in_two_halves(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}

INLINE void text_load_columns(const char *text, const int32_t *starts, text_vec columns[4])
{
    __m256i rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        rows[i] = in_two_halves(text + starts[i], text + starts[i + 4]);
    __m256i fronts[] = {_mm256_unpacklo_epi32(rows[0], rows[1]),
                        _mm256_unpacklo_epi32(rows[2], rows[3])},
            backs[] = {_mm256_unpackhi_epi32(rows[0], rows[1]),
                       _mm256_unpackhi_epi32(rows[2], rows[3])};
    columns[0] = (text_vec)_mm256_unpacklo_epi64(fronts[0], fronts[1]);
    columns[1] = (text_vec)_mm256_unpackhi_epi64(fronts[0], fronts[1]);
    columns[2] = (text_vec)_mm256_unpacklo_epi64(backs[0], backs[1]);
    columns[3] = (text_vec)_mm256_unpackhi_epi64(backs[0], backs[1]);
}

INLINE text_vec text_join(text_vec digits, uint8_t base)
{
    __m256i pairs =
        _mm256_maddubs_epi16((__m256i)digits, _mm256_set1_epi16((int16_t)(base | 1 << 8)));
    return (text_vec)_mm256_madd_epi16(pairs, _mm256_set1_epi32(base * base | 1 << 16));
}

INLINE double_vec doubles_load(const int32_t *in)
{
    return _mm256_cvtepi32_pd(_mm_loadu_si128((const void *)in));
}

INLINE text_vec doubles_narrow(const double_vec halves[2])
{
    return (text_vec)_mm256_set_m128(_mm256_cvtpd_ps(halves[1]), _mm256_cvtpd_ps(halves[0]));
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
    words v = (words)_mm256_shuffle_epi8(in_two_halves(in, in + 12), in_both_halves(big_endian));
    return (text_vec)(v >> 18 | (v >> 4 & 0x3f00) | (v << 10 & 0x3f0000) | (v << 24 & 0x3f000000));
}
