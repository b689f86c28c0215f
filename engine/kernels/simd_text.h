/*
 * The SIMD loops over text. The file that includes simd.h supplies TEXT_BYTES, the types `text_vec`
 * (of signed bytes) and `double_vec` of that size, and these primitives. A word is four bytes.
 *
 *   text_load, text_store       at any alignment
 *   text_marks(mask)            a bit for each byte of a comparison, the first in the lowest
 *   first_mark(marks)           the place of the lowest bit that is set, or 64
 *   text_look_up(table, index)  bytes of a table of 16, for indices under 16
 *   text_max(a, b)              of each two bytes, taken as unsigned
 *   text_load_columns(text, starts, columns[4])
 *                               word i of column k is word k of the text at starts[i]
 *   text_join(v, base)          each word as a number of four digits, in a base up to 10
 *   doubles_load(in)            from int32s
 *   doubles_narrow(halves[2])   to a float in each word
 *   text_store_sextets(out, v)  joins four values of 6 bits into three bytes; may write a vector
 *   text_load_sextets(in)       the reverse; may read a whole vector
 */
typedef uint8_t byte_vec __attribute__((vector_size(TEXT_BYTES)));

#include "engine/kernels/simd_base64.h"
#include "engine/kernels/simd_numbers.h"
