/* The primitives of simd.h in AArch64's NEON. */
#include <arm_neon.h>
#include <string.h>

#include "engine/kernels/kernels.h"

enum { LANES = 4 };
typedef float32x4_t vec;
typedef int32x4_t ivec;

INLINE vec vec_load(const void *in)
{
    return vreinterpretq_f32_u8(vld1q_u8(in));
}

INLINE void vec_store(void *out, vec v)
{
    vst1q_u8(out, vreinterpretq_u8_f32(v));
}

INLINE vec vec_load_float16(const void *in)
{
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(in)));
}

INLINE vec vec_load_codes(const void *in, enum dtype type)
{
    if (type == DTYPE_INT32)
        return vcvtq_f32_s32(vreinterpretq_s32_u8(vld1q_u8(in)));
    if (type == DTYPE_INT16)
        return vcvtq_f32_s32(vmovl_s16(vreinterpret_s16_u8(vld1_u8(in))));
    if (type == DTYPE_UINT16)
        return vcvtq_f32_u32(vmovl_u16(vreinterpret_u16_u8(vld1_u8(in))));
    uint32_t bytes;
    memcpy(&bytes, in, sizeof bytes);
    int16x8_t words = type == DTYPE_INT8 ? vmovl_s8(vcreate_s8(bytes))
                                         : vreinterpretq_s16_u16(vmovl_u8(vcreate_u8(bytes)));
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(words)));
}

INLINE vec vec_splat(float value)
{
    return vdupq_n_f32(value);
}

INLINE vec vec_or(vec a, vec b)
{
    return vreinterpretq_f32_u32(vreinterpretq_u32_f32(a) | vreinterpretq_u32_f32(b));
}

INLINE vec vec_min(vec a, vec b)
{
    return vminnmq_f32(a, b);
}

INLINE vec vec_max(vec a, vec b)
{
    return vmaxnmq_f32(a, b);
}

INLINE vec vec_fma(vec a, vec b, vec c)
{
    return vfmaq_f32(c, a, b);
}

INLINE vec vec_even(vec v)
{
    return vrndnq_f32(v);
}

INLINE vec vec_trunc(vec v)
{
    return vrndq_f32(v);
}

INLINE vec vec_floor(vec v)
{
    return vrndmq_f32(v);
}

INLINE vec vec_round_to_float16(vec v)
{
    return vcvt_f32_f16(vcvt_f16_f32(v));
}

INLINE bool vec_any_nan(vec a, vec b, vec c, vec d)
{
    float greatest = vmaxvq_f32(vmaxq_f32(vmaxq_f32(a, b), vmaxq_f32(c, d))); /* NaN wins these */
    return __builtin_isnan(greatest);
}

INLINE vec vec_zero_nan(vec v)
{
    return vreinterpretq_f32_u32(vreinterpretq_u32_f32(v) & vceqq_f32(v, v));
}

INLINE vec vec_with_sign(vec size, vec of)
{
    return vbslq_f32(vdupq_n_u32(0x80000000), of, size);
}

INLINE unsigned vec_positive_bits(vec v)
{
    return vaddvq_u32(vcgtzq_f32(v) & (uint32x4_t){8, 4, 2, 1});
}

INLINE vec vec_evens(vec a, vec b, size_t level)
{
    (void)level;
    return vuzp1q_f32(a, b);
}

INLINE vec vec_odds(vec a, vec b, size_t level)
{
    (void)level;
    return vuzp2q_f32(a, b);
}

INLINE vec vec_add_neighbours(vec a, vec b)
{
    return vpaddq_f32(a, b);
}

INLINE ivec ivec_even(vec v)
{
    return vcvtnq_s32_f32(v);
}

INLINE ivec ivec_trunc(vec v)
{
    return vcvtq_s32_f32(v);
}

INLINE ivec ivec_saturate(ivec codes, vec from)
{
    (void)from; /* the conversion has saturated */
    return codes;
}

INLINE ivec ivec_raise_low_byte(ivec v, uint8_t least)
{
    return vreinterpretq_s32_u8(
        vmaxq_u8(vreinterpretq_u8_s32(v), vreinterpretq_u8_u32(vdupq_n_u32(least))));
}

INLINE ivec ivec_join_low_bytes(ivec v, uint8_t weight)
{
    return (v & 0xff) + (v >> 8 & 0xff) * weight;
}

INLINE void ivec_store_codes(void *out, enum dtype type, const ivec codes[4])
{
    /* Narrowing keeps the even halves, which are the low ones. */
    int16x8_t words[2] = {
        vuzp1q_s16(vreinterpretq_s16_s32(codes[0]), vreinterpretq_s16_s32(codes[1])),
        vuzp1q_s16(vreinterpretq_s16_s32(codes[2]), vreinterpretq_s16_s32(codes[3]))};
    if (type == DTYPE_INT16 || type == DTYPE_UINT16)
        memcpy(out, words, sizeof words);
    else
        vst1q_s8(out, vuzp1q_s8(vreinterpretq_s8_s16(words[0]), vreinterpretq_s8_s16(words[1])));
}

/* NaN converts to 0 here, so any code may come from one. */
INLINE bool ivec_store_clamped(void *out, enum dtype type, const ivec codes[4], const ivec ends[2])
{
    (void)out, (void)type, (void)codes, (void)ends;
    return false;
}

/* The primitives of simd_text.h. */
enum { TEXT_BYTES = 16 };
typedef int8_t text_vec __attribute__((vector_size(TEXT_BYTES)));
typedef float64x2_t double_vec;

INLINE text_vec text_load(const void *in)
{
    return (text_vec)vld1q_s8(in);
}

INLINE void text_store(void *out, text_vec v)
{
    vst1q_s8(out, (int8x16_t)v);
}

INLINE uint32_t text_marks(text_vec mask)
{
    uint8x16_t bits = (uint8x16_t)mask & (uint8x16_t)vdupq_n_u64(0x8040201008040201);
    return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

INLINE int32_t first_mark(uint64_t marks)
{
    return marks ? __builtin_ctzll(marks) : 64;
}

INLINE text_vec text_look_up(const int8_t table[16], text_vec index)
{
    return (text_vec)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)index);
}

INLINE text_vec text_max(text_vec a, text_vec b)
{
    return (text_vec)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b);
}

INLINE void text_load_columns(const char *text, const int32_t *starts, text_vec columns[4])
{
    uint32x4_t rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        rows[i] = (uint32x4_t)text_load(text + starts[i]);
    uint32x4x2_t evens = vzipq_u32(rows[0], rows[2]), odds = vzipq_u32(rows[1], rows[3]);
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; i++) {
        columns[2 * i] = (text_vec)vzip1q_u32(evens.val[i], odds.val[i]);
        columns[2 * i + 1] = (text_vec)vzip2q_u32(evens.val[i], odds.val[i]);
    }
}

INLINE text_vec text_join(text_vec digits, uint8_t base)
{
    uint16x8_t pairs = vpaddlq_u8((uint8x16_t)digits * (uint8x16_t)vdupq_n_u16(base | 1 << 8));
    return (text_vec)vpaddlq_u16(pairs *
                                 (uint16x8_t)vdupq_n_u32((uint32_t)(base * base) | 1 << 16));
}

INLINE double_vec doubles_load(const int32_t *in)
{
    return vcvtq_f64_s64(vmovl_s32(vld1_s32(in)));
}

INLINE text_vec doubles_narrow(const double_vec halves[2])
{
    return (text_vec)vcvt_high_f32_f64(vcvt_f32_f64(halves[0]), halves[1]);
}

INLINE void text_store_sextets(uint8_t *out, text_vec sextets)
{
    uint32x4_t v = (uint32x4_t)sextets;
    v = (v & 0x3f) << 18 | (v & 0x3f00) << 4 | (v & 0x3f0000) >> 10 | v >> 24;
    vst1q_u8(out, vqtbl1q_u8((uint8x16_t)v, (uint8x16_t){2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12}));
}

INLINE text_vec text_load_sextets(const uint8_t *in)
{
    uint32x4_t v = (uint32x4_t)vqtbl1q_u8(
        vld1q_u8(in), (uint8x16_t){2, 1, 0, 16, 5, 4, 3, 16, 8, 7, 6, 16, 11, 10, 9, 16});
    return (text_vec)(v >> 18 | (v >> 4 & 0x3f00) | (v << 10 & 0x3f0000) | (v << 24 & 0x3f000000));
}

#define KERNELS neon_kernels
#include "engine/kernels/simd.h"
