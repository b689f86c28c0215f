/*
 * The SIMD reader of JSON numbers, with a number in each word of a vector. It takes a batch through
 * three short loops, which a CPU overlaps better than one long one: it finds the commas, turns the
 * text between them into integers, and rounds those to floats.
 */

enum {
    TEXT_WORDS = TEXT_BYTES / 4,
    COLUMNS = 4,                     /* column k holds bytes 4k to 4k + 3 of each number */
    HEAD_BYTES = 4 * COLUMNS,        /* of a number give its value; the rest are only checked */
    LONGEST_NUMBER = 2 * HEAD_BYTES, /* without its exponent */
    MOST_EXPONENT = 20,
    SCAN_BYTES = 64, /* that are searched for commas at once */
    BATCH = 128
};
#define ALL_MARKS (UINT32_MAX >> (32 - TEXT_BYTES))
typedef int32_t word_vec __attribute__((vector_size(TEXT_BYTES)));
typedef uint32_t unsigned_words __attribute__((vector_size(TEXT_BYTES)));

struct batch {
    /* Where the numbers lie in the text. An exponent that has been read is outside the length. */
    int32_t starts[BATCH], lengths[BATCH], exponents[BATCH];
    /* The first eight digits, and the next eight with any further ones rounded down and up. */
    int32_t fronts[BATCH], backs[2][BATCH];
    int32_t shifts[BATCH]; /* those sixteen digits count units of 10^(MOST_EXPONENT - shift) */
    int32_t signs[BATCH];
};

INLINE word_vec words_load(const int32_t *in)
{
    return (word_vec)text_load(in);
}

INLINE void words_store(void *out, word_vec v)
{
    text_store(out, (text_vec)v);
}

/* A bit for each byte that is `character`, once `ignored` bits are set in it. */
INLINE uint64_t marks_of(const char *text, size_t bytes, int8_t character, int8_t ignored)
{
    uint64_t marks = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < bytes; at += TEXT_BYTES)
        marks |= (uint64_t)text_marks((text_load(text + at) | ignored) == character) << at;
    return marks;
}

INLINE bool ends_list(const char *text)
{
    text_vec closings = {0};
#pragma GCC unroll 4
    for (size_t at = 0; at < SCAN_BYTES; at += TEXT_BYTES)
        closings |= text_load(text + at) == ']';
    return text_marks(closings);
}

/* Notes the place after each comma. It writes six at once, to save branches on their count. */
static size_t find_commas(const char *text, size_t scans, int32_t *places)
{
    int32_t *next = places;
    for (int32_t after = 1; scans-- && next < places + BATCH;
         after += SCAN_BYTES, text += SCAN_BYTES) {
        uint64_t commas = marks_of(text, SCAN_BYTES, ',', 0);
        volatile int32_t *place = next; /* or GCC joins the stores, at a loss */
        next += __builtin_popcountll(commas);
        do {
#pragma GCC unroll 6
            for (size_t i = 0; i < 6; i++, commas &= commas - 1)
                *place++ = after + first_mark(commas);
        } while (commas);
        if (ends_list(text))
            break;
    }
    return (size_t)(next - places);
}

/* Each byte's place within its number. */
INLINE text_vec places_in(size_t column)
{
    return (text_vec)((word_vec){0} + (int32_t)(0x03020100 + column * 0x04040404));
}

INLINE text_vec in_all_four_bytes(word_vec small)
{
    text_vec bytes = (text_vec)small, copies;
#pragma GCC unroll 32
    for (size_t i = 0; i < TEXT_BYTES; i++)
        copies[i] = bytes[i - i % 4];
    return copies;
}

/* Digits become 0 to 9 and other characters more, but all past a number's end become 0. */
INLINE void load_digits(const char *text, const int32_t *starts, word_vec lengths,
                        size_t first_column, text_vec columns[COLUMNS])
{
    text_vec ends = in_all_four_bytes(lengths);
    text_load_columns(text + 4 * first_column, starts, columns);
#pragma GCC unroll 4
    for (size_t k = 0; k < COLUMNS; k++)
        columns[k] = (columns[k] ^ '0') & (ends > places_in(first_column + k));
}

INLINE text_vec find_strays(const text_vec columns[COLUMNS])
{
    return text_max(text_max(columns[0], columns[1]), text_max(columns[2], columns[3]));
}

INLINE word_vec has_at(text_vec column, word_vec place, char character)
{
    return ((word_vec)column >> (place << 3) & 0xff) == (character ^ '0');
}

/* 0 if there is none. Two points give some other place, and then one stays among the digits. */
INLINE word_vec find_points(const text_vec columns[COLUMNS])
{
    text_vec places = {0};
#pragma GCC unroll 4
    for (size_t k = 0; k < COLUMNS; k++)
        places += (columns[k] == ('.' ^ '0')) & places_in(k);
    return (word_vec)text_join(places, 1);
}

/* Moves the digits before each point one place on, over it. */
INLINE void close_points(text_vec columns[COLUMNS], word_vec points)
{
    text_vec places = in_all_four_bytes(points);
    unsigned_words carried = {0};
#pragma GCC unroll 4
    for (size_t k = 0; k < COLUMNS; k++) {
        unsigned_words words = (unsigned_words)columns[k];
        text_vec moved = (text_vec)(words << 8 | carried), stays = places_in(k) > places;
        columns[k] = (columns[k] & stays) | (moved & ~stays);
        carried = words >> 24;
    }
}

INLINE word_vec join_eight_digits(const text_vec columns[2])
{
    return (word_vec)text_join(columns[0], 10) * 10000 + (word_vec)text_join(columns[1], 10);
}

/* Takes a space, a minus, and digits with a point. Returns marks in each word that has more. */
INLINE uint32_t read_digits(const char *text, struct batch *batch, size_t at)
{
    text_vec columns[COLUMNS], strays = {0};
    word_vec lengths = words_load(batch->lengths + at), is_long = lengths > HEAD_BYTES;
    if (text_marks((text_vec)is_long)) {
        load_digits(text, batch->starts + at, lengths, COLUMNS, columns);
        strays = find_strays(columns) | (text_vec)(lengths > LONGEST_NUMBER);
    }
    load_digits(text, batch->starts + at, lengths, 0, columns);
    word_vec firsts = -has_at(columns[0], (word_vec){0}, ' ');
    word_vec is_negative = has_at(columns[0], firsts, '-');
    firsts -= is_negative;
    word_vec points = find_points(columns);
    points |= (points == 0) & lengths;
    /* JSON wants a digit on each side of a point, and no 01. */
    word_vec wholes = points - firsts;
    strays |= (text_vec)((wholes < 1) | (points + 1 == lengths) | (points > HEAD_BYTES - 1) |
                         (has_at(columns[0], firsts, '0') & (wholes > 1)));
    columns[0] &= (text_vec)(~(unsigned_words){0} << (unsigned_words)(firsts << 3));
    close_points(columns, points);

    word_vec backs = join_eight_digits(columns + 2);
    words_store(batch->signs + at, (word_vec)((unsigned_words)is_negative << 31));
    words_store(batch->fronts + at, join_eight_digits(columns));
    words_store(batch->backs[0] + at, backs);
    words_store(batch->backs[1] + at, backs - is_long);
    words_store(batch->shifts + at,
                HEAD_BYTES - 1 + MOST_EXPONENT - points - words_load(batch->exponents + at));
    return text_marks((byte_vec)text_max(strays, find_strays(columns)) <= 9) ^ ALL_MARKS;
}

/* For text like -05. Anything else gives more than MOST_EXPONENT. */
INLINE int32_t read_exponent(const char *text, const char *end)
{
    const char *digit = text + (*text == '-' || *text == '+');
    int32_t size = digit < end ? 0 : INT8_MAX;
    for (; digit < end && size <= MOST_EXPONENT; digit++)
        size = (uint8_t)(*digit - '0') > 9 ? INT8_MAX : 10 * size + (*digit - '0');
    return *text == '-' && size <= MOST_EXPONENT ? -size : size;
}

/* Narrows a number to what read_digits() takes: without an indent, and with its exponent read. */
INLINE void trim(const char *text, struct batch *batch, size_t i)
{
    const char *start = text + batch->starts[i], *end = start + batch->lengths[i];
    while (*start == '\n' || *start == '\r' || *start == '\t' || *start == ' ')
        start += 1 + first_mark(~marks_of(start + 1, TEXT_BYTES, ' ', 0));
    int32_t length = first_mark(marks_of(start, LONGEST_NUMBER, 'e', 'e' - 'E'));
    if (length < end - start) {
        int32_t exponent = read_exponent(start + length + 1, end);
        batch->exponents[i] = exponent;
        end = exponent > MOST_EXPONENT ? start : start + length;
    }
    batch->starts[i] = (int32_t)(start - text);
    batch->lengths[i] = (int32_t)(end - start);
}

/* Returns how many it read. Where a whole vector needs trimming, the rest will too. */
static size_t read_batch(const char *text, struct batch *batch, size_t count)
{
    for (size_t at = 0, trimmed = 0; at < count;) {
        uint32_t strays = read_digits(text, batch, at);
        if (__builtin_expect(!strays, true)) {
            at += TEXT_WORDS;
            continue;
        }
        size_t first = at + (size_t)first_mark(strays) / 4;
        if (first < trimmed || first >= count)
            return min_size(first, count);
        size_t until =
            __builtin_popcount(strays) >= TEXT_WORDS ? count : min_size(at + TEXT_WORDS, count);
        for (trimmed = first; trimmed < until; trimmed++)
            trim(text, batch, trimmed);
    }
    return count;
}

#define TEN_POWERS(tens)                                                                \
    1e-##tens##0, 1e-##tens##1, 1e-##tens##2, 1e-##tens##3, 1e-##tens##4, 1e-##tens##5, \
        1e-##tens##6, 1e-##tens##7, 1e-##tens##8, 1e-##tens##9

INLINE double_vec units_of(const int32_t *shifts)
{
    static const double tenths[] = {TEN_POWERS(0), TEN_POWERS(1), TEN_POWERS(2),
                                    TEN_POWERS(3), TEN_POWERS(4), TEN_POWERS(5)};
    double_vec units;
#pragma GCC unroll 4
    for (size_t i = 0; i < TEXT_WORDS / 2; i++)
        units[i] = tenths[shifts[i]];
    return units;
}

/* The lower or the upper bound of a vector's numbers, widened for the few roundings of doubles. */
INLINE word_vec bound_floats(const struct batch *batch, size_t at, bool is_upper)
{
    double_vec halves[2];
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++, at += TEXT_WORDS / 2)
        halves[half] =
            (doubles_load(batch->fronts + at) * 1e8 + doubles_load(batch->backs[is_upper] + at)) *
            units_of(batch->shifts + at) * (1e20 * (is_upper ? 1 + 0x1p-49 : 1 - 0x1p-49));
    return (word_vec)doubles_narrow(halves);
}

/* Rounding is monotonic, so two bounds that give one float32 settle the number. Stops at a number
 * that they do not settle. */
static size_t round_batch(struct batch *batch, size_t count, float *out)
{
    for (size_t i = count; i % TEXT_WORDS; i++) /* words that were not read hold any shift */
        batch->shifts[i] = 0;
    for (size_t at = 0; at < count; at += TEXT_WORDS) {
        word_vec low = bound_floats(batch, at, false), high = bound_floats(batch, at, true);
        words_store(out + at, low | words_load(batch->signs + at));
        uint32_t doubts = text_marks((text_vec)(low == high)) ^ ALL_MARKS;
        if (doubts)
            return min_size(count, at + (size_t)first_mark(doubts) / 4);
    }
    return count;
}

static size_t read_floats(const char **text, const char *end, float *out, size_t most)
{
    _Alignas(TEXT_BYTES) struct batch batch;
    int32_t places[1 + BATCH + SCAN_BYTES + TEXT_WORDS];
    size_t count = 0;
    places[0] = 0;
    /* Batches start small, so that text which this reader cannot take costs little. */
    for (size_t scans = 2; most - count >= TEXT_WORDS && end - *text >= 2L * SCAN_BYTES;
         scans = BATCH) {
        size_t found =
            find_commas(*text, min_size(scans, (size_t)(end - *text) / SCAN_BYTES - 1), places + 1);
        size_t wanted = min_size(min_size(found, BATCH), (most - count) / TEXT_WORDS * TEXT_WORDS);
        words_store(places + 1 + found, (word_vec){0}); /* for the words that are left over */
        for (size_t at = 0; at < wanted; at += TEXT_WORDS) {
            words_store(batch.starts + at, words_load(places + at));
            words_store(batch.lengths + at,
                        words_load(places + at + 1) - words_load(places + at) - 1);
            words_store(batch.exponents + at, (word_vec){0});
        }
        size_t read = round_batch(&batch, read_batch(*text, &batch, wanted), out + count);
        *text += places[read];
        count += read;
        if (!wanted || read < wanted)
            break;
    }
    return count;
}
