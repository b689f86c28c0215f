/* The SIMD loops for base64. A group is four characters, or three bytes. */

enum { TEXT_GROUPS = TEXT_BYTES / 4 };

/*
 * Turns base64 characters into their 6-bit values, by an offset that the high nibble picks. Each
 * bit in the two tables stands for a class of high nibbles, and by_lower has it set for the low
 * nibbles that are invalid in that class. So a character is invalid if its two entries share a bit.
 */
INLINE text_vec sextets_of(text_vec characters, text_vec *strays)
{
    enum { NONE = 1, SIGNS = 2, DIGITS = 4, FROM_A = 8, TO_Z = 16 };
    static const int8_t by_upper[16] = {NONE, NONE, SIGNS, DIGITS, FROM_A, TO_Z, FROM_A, TO_Z,
                                        NONE, NONE, NONE,  NONE,   NONE,   NONE, NONE,   NONE};
    enum { MOST = NONE | SIGNS, LATE = MOST | DIGITS | TO_Z };
    static const int8_t by_lower[16] = {
        MOST | FROM_A, MOST, MOST,          MOST,          MOST, MOST, MOST, MOST,
        MOST,          MOST, MOST | DIGITS, LATE & ~SIGNS, LATE, LATE, LATE, LATE & ~SIGNS};
    static const int8_t offsets[16] = {0,    63 - '/', 62 - '+', 52 - '0',
                                       -'A', -'A',     26 - 'a', 26 - 'a'};
    text_vec upper = (text_vec)((byte_vec)characters >> 4);
    *strays |= text_look_up(by_upper, upper) & text_look_up(by_lower, characters & 15);
    return (text_vec)((byte_vec)characters +
                      (byte_vec)text_look_up(offsets, upper + (characters == '/')));
}

static bool decode_base64(const char *text, uint8_t *out, size_t groups)
{
    text_vec strays = {0};
    for (; groups >= 2 * (size_t)TEXT_GROUPS;
         groups -= TEXT_GROUPS, text += TEXT_BYTES, out += 3 * (size_t)TEXT_GROUPS)
        text_store_sextets(out, sextets_of(text_load(text), &strays));
    char padded[2 * TEXT_BYTES];
    uint8_t tail[2 * TEXT_BYTES];
    memcpy(memset(padded, 'A', sizeof padded), text, 4 * groups);
    for (size_t i = 0; i < 2; i++)
        text_store_sextets(tail + i * 3 * TEXT_GROUPS,
                           sextets_of(text_load(padded + i * TEXT_BYTES), &strays));
    memcpy(out, tail, 3 * groups);
    return !text_marks(strays != 0);
}

INLINE text_vec characters_of(text_vec sextets)
{
    static const int8_t offsets[16] = {'A', 'a' - 26, '0' - 52, '+' - 62, '/' - 63};
    return sextets + text_look_up(offsets, -((sextets > 25) + (sextets > 51) + (sextets > 61) +
                                             (sextets > 62)));
}

static void encode_base64(const uint8_t *in, char *text, size_t groups)
{
    for (; groups >= 2 * (size_t)TEXT_GROUPS;
         groups -= TEXT_GROUPS, text += TEXT_BYTES, in += 3 * (size_t)TEXT_GROUPS)
        text_store(text, characters_of(text_load_sextets(in)));
    uint8_t padded[2 * TEXT_BYTES] = {0};
    char tail[2 * TEXT_BYTES];
    memcpy(padded, in, 3 * groups);
    for (size_t i = 0; i < 2; i++)
        text_store(tail + i * TEXT_BYTES,
                   characters_of(text_load_sextets(padded + i * 3 * TEXT_GROUPS)));
    memcpy(text, tail, 4 * groups);
}
