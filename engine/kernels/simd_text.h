/*
 * The SIMD loops over text. The file that includes simd.h supplies TEXT_BYTES, the type `text_vec`
 * of that many signed bytes, and these primitives:
 *
 *   text_load, text_store       at any alignment
 *   text_marks(mask)            a bit for each byte of a comparison, the first in the lowest
 *   text_look_up(table, index)  bytes of a table of 16, for indices under 16
 *   text_fraction(text, count)  0.DIGITS, from the first 16 at most of `count`; it loads 16 bytes
 *   text_store_sextets(out, v)  joins four values of 6 bits into three bytes; may write a vector
 *   text_load_sextets(in)       the reverse; may read a whole vector
 */

enum {
    WINDOW = 32,       /* the longest number that is read here, after its sign */
    SCAN_BYTES = 64,   /* that are searched for commas at once */
    MOST_COMMAS = 128, /* that are found before their numbers are read */
    MOST_EXPONENT = 22 /* whose power of ten a double holds exactly */
};
typedef uint8_t byte_vec __attribute__((vector_size(TEXT_BYTES)));

INLINE uint64_t marks_of(const char *text, size_t bytes, int8_t first, int8_t last)
{
    uint64_t marks = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < bytes; at += TEXT_BYTES) {
        text_vec v = text_load(text + at);
        marks |= (uint64_t)text_marks(first == last ? v == first : (v >= first) & (v <= last))
                 << at;
    }
    return marks;
}

/* The power of ten for text like e-05, or 0 if it is anything else or far out. */
INLINE double power_of_ten(const char *text, const char *stop)
{
    static const double powers[MOST_EXPONENT + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                     1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                     1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    bool is_negative = text[1] == '-';
    const char *digits = text + 1 + (is_negative || text[1] == '+');
    unsigned exponent = 0;
    if ((*text | 0x20) != 'e' || digits >= stop)
        return 0;
    for (; digits < stop && exponent <= MOST_EXPONENT; digits++)
        exponent =
            (unsigned)(*digits - '0') > 9 ? UINT8_MAX : 10 * exponent + (unsigned)(*digits - '0');
    return exponent > MOST_EXPONENT ? 0 : is_negative ? 1 / powers[exponent] : powers[exponent];
}

/*
 * Bounds the true value from both sides, allowing for the digits that are dropped and for the few
 * roundings of doubles. Rounding is monotonic, so if the bounds give one float32, it is the one.
 */
INLINE bool read_float(const char *text, const char *stop, float *out)
{
    while (__builtin_expect(*text <= ' ', false)) /* the comma at `stop` ends this */
        if (*text++ != ' ' && text[-1] != '\n' && text[-1] != '\r' && text[-1] != '\t')
            return false;
    uint32_t is_negative = *text == '-';
    text += is_negative;
    uint64_t others = ~marks_of(text, WINDOW, '0', '9');
    size_t whole_digits = (size_t)__builtin_ctzll(others), length = whole_digits,
           fraction_digits = 0;
    int64_t whole = *text - '0';
    if (__builtin_expect(whole_digits != 1, false)) {
        if (!whole_digits || whole_digits > 15 || !whole)
            return false;
        for (size_t i = 1; i < whole_digits; i++)
            whole = 10 * whole + (text[i] - '0');
    }
    if (text[whole_digits] == '.') {
        length = (size_t)__builtin_ctzll(others & (others - 1));
        if (!(fraction_digits = length - whole_digits - 1))
            return false;
    }
    static const double dropped[] = {0, 1.001e-16};
    double value = (double)whole + text_fraction(text + whole_digits + 1, fraction_digits);
    double doubt = value * 0x1p-49 + dropped[fraction_digits > 16], low = value - doubt,
           high = value + doubt;
    if (__builtin_expect(text + length != stop, false)) {
        double power = power_of_ten(text + length, stop);
        if (power == 0 || stop - text > WINDOW)
            return false;
        low *= power;
        high *= power;
    }
    *out = float_of(bits_of((float)high) | is_negative << 31);
    return bits_of((float)low) == bits_of((float)high);
}

/* Up to the end of a list. Eight places are written at once, to save a branch on their count. */
INLINE size_t find_commas(const char *text, size_t scans, uint16_t *places)
{
    size_t count = 0;
    uint64_t closings = 0;
    for (size_t at = 0; at < scans * SCAN_BYTES && count < MOST_COMMAS && !closings;
         at += SCAN_BYTES) {
        uint64_t commas = marks_of(text + at, SCAN_BYTES, ',', ',');
        uint16_t *next = places + count;
        closings = marks_of(text + at, SCAN_BYTES, ']', ']');
        count += (size_t)__builtin_popcountll(commas);
        do {
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++, commas &= commas - 1)
                *next++ = (uint16_t)(at + (size_t)__builtin_ctzll(commas | UINT64_C(1) << 63));
        } while (commas);
    }
    return count;
}

/* With the commas known first, no number waits for the one before, so the CPU overlaps them. */
static size_t read_floats(const char **text, const char *end, float *out, size_t most)
{
    uint16_t places[MOST_COMMAS + SCAN_BYTES + 8];
    const char *next = *text;
    size_t count = 0;
    /* It starts small, so that text which it cannot read costs little. */
    for (size_t scans = 2; end - next >= 2L * SCAN_BYTES; scans = 32) {
        const char *start = next;
        size_t commas = find_commas(start, min_size(scans, (size_t)(end - start) / SCAN_BYTES - 1),
                                    places),
               i = 0;
        for (size_t wanted = min_size(commas, most - count); i < wanted; i++) {
            if (!read_float(next + (*next == ' '), start + places[i], out + count + i))
                break;
            next = start + places[i] + 1;
        }
        count += i;
        if (!commas || i < commas)
            break;
    }
    *text = next;
    return count;
}

/*
 * A character's upper half picks what to add to it. It is no digit of base64 if the two halves
 * share a bit in these tables, where each bit stands for the upper halves that take the same lower.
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

enum { TEXT_GROUPS = TEXT_BYTES / 4 };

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
