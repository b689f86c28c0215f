#include "engine/bit_rows.h"

#include <string.h>

#include "engine/kernels/kernels.h"

enum { WORD_BITS = 56 }; /* what a word holds, whichever bit of its first byte it starts at */

static uint64_t load_word(const uint8_t *bits, size_t at)
{
    uint64_t word;
    memcpy(&word, bits + at / 8, sizeof word);
    return __builtin_bswap64(word) << at % 8;
}

static void store_word(uint8_t *out, uint64_t word, uint8_t flip)
{
    word = __builtin_bswap64(word) ^ in_each_byte(flip);
    memcpy(out, &word, sizeof word);
}

static uint64_t top_bits(size_t count)
{
    return ~(UINT64_MAX >> count);
}

/* Spreads eight rows over a word's bytes in three shifts: its halves, quarters and eighths. */
static size_t pad_short_rows(struct bit_rows in, uint8_t *out)
{
    uint64_t fours = top_bits(4 * in.row), twos = top_bits(2 * in.row), ones = top_bits(in.row);
    twos |= twos >> 32;
    ones |= ones >> 32;
    ones |= ones >> 16;
    for (size_t first = 0; first * in.row < in.count; first += 8) {
        uint64_t word = load_word(in.bits, first * in.row);
        word = (word & fours) | (word << 4 * in.row & fours) >> 32;
        word = (word & twos) | (word << 2 * in.row & twos) >> 16;
        word = (word & ones) | (word << in.row & ones) >> 8;
        store_word(out + first, word, in.flip);
    }
    return in.count / in.row;
}

static size_t pad_long_rows(struct bit_rows in, uint8_t *out)
{
    size_t size = 0;
    for (size_t at = 0, left = in.row - in.column; at < in.count;) {
        size_t taken = min_size(min_size(left, WORD_BITS), in.count - at);
        store_word(out + size, load_word(in.bits, at) & top_bits(taken), in.flip);
        size += divide_up(taken, 8);
        at += taken;
        left = left == taken ? in.row : left - taken;
    }
    return size;
}

size_t pad_bit_rows(struct bit_rows in, uint8_t *out)
{
    return in.row < 8 ? pad_short_rows(in, out) : pad_long_rows(in, out);
}
