#include "tests/engine/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/random.h"

enum { BATCH = 200 };

/* Half of them lie at or beside the middle of two floats, where a careless reader goes wrong. */
static double some_value(uint64_t *seed)
{
    int reach = (int[]){2, 12, 60, 270}[random_below(seed, 4)];
    float value =
        ldexpf(random_between(seed, -1, 1), (int)random_below(seed, (size_t)reach) - reach * 5 / 9);
    double middle = ((double)value + nextafterf(value, INFINITY)) / 2;
    double choices[] = {value, value * (1 + 1e-9), middle,
                        nextafter(middle, random_below(seed, 2) ? 9e99 : -9e99)};
    return choices[random_below(seed, 4)];
}

size_t spell_number(uint64_t *seed, char *text)
{
    double value = some_value(seed);
    int digits = (int)(random_below(seed, 2) ? random_below(seed, 40) : 7 + random_below(seed, 11));
    size_t style = random_below(seed, 8);
    if (style < 4)
        return (size_t)snprintf(text, LONGEST_SPELLING, "%.*g", digits, value);
    if (style < 6)
        return (size_t)snprintf(text, LONGEST_SPELLING, "%.*f", digits, value);
    return (size_t)snprintf(text, LONGEST_SPELLING, style == 6 ? "%.*e" : "%.*E", digits, value);
}

/* Puts in, drops or replaces one character, which may well leave a number. */
static size_t damage(uint64_t *seed, char *text, size_t length)
{
    static const char strays[] = "0019..--++eE  \t\n/:]x\x10\x1e\x80\xb0";
    size_t at = random_below(seed, length + 1), dropped = at < length && random_below(seed, 2),
           added = !dropped || random_below(seed, 2);
    memmove(text + at + added, text + at + dropped, length - at - dropped);
    if (added)
        text[at] = strays[random_below(seed, sizeof strays)];
    return length + added - dropped;
}

static const char *skip_digits(const char *text)
{
    return text + strspn(text, "0123456789");
}

/* By the grammar of RFC 8259, with nothing but white space between it and its two commas. */
static bool is_json_number(const char *text, const char *comma)
{
    static const char spaces[] = " \t\r\n";
    const char *digits = text + strspn(text, spaces);
    digits += *digits == '-';
    text = *digits == '0' ? digits + 1 : skip_digits(digits);
    if (text > digits && *text == '.')
        text = skip_digits(digits = text + 1);
    if (text > digits && (*text == 'e' || *text == 'E'))
        text = skip_digits(digits = text + 1 + (text[1] == '-' || text[1] == '+'));
    return text > digits && text + strspn(text, spaces) == comma;
}

/* A list as one program would print it, or one in which every number is spelled its own way. */
static void write_list(uint64_t *seed, char *end, const char **starts)
{
    static const char *const indents[] = {"", "", " ", "\r\n\t  ",
                                          "\n                                  "};
    bool is_uniform = random_below(seed, 2), is_damaged = !random_below(seed, 4);
    size_t indent = 0;
    int digits = 1 + (int)random_below(seed, 18);
    float reach = powf(10, random_between(seed, -3, 4));
    for (size_t i = 0; i < BATCH; i++) {
        starts[i] = end;
        if (!i || !is_uniform)
            indent = random_below(seed, sizeof indents / sizeof *indents);
        end = stpcpy(end, indents[indent]);
        size_t length = is_uniform ? (size_t)snprintf(end, LONGEST_SPELLING, "%.*g", digits,
                                                      (double)random_between(seed, -reach, reach))
                                   : spell_number(seed, end);
        for (size_t faults = 0; is_damaged && faults < 3 && !random_below(seed, 3); faults++)
            length = damage(seed, end, length);
        end += length;
        *end++ = ',';
    }
    *end = '\0';
    starts[BATCH] = end;
}

struct number_tally misread_numbers(const struct kernels *kernels, uint64_t seed, size_t count)
{
    struct number_tally tally = {0};
    for (size_t done = 0; done < count; done += BATCH) {
        char text[BATCH * (LONGEST_SPELLING + 40)];
        const char *starts[BATCH + 1];
        write_list(&seed, text, starts);
        const char *end = starts[BATCH] - random_below(&seed, 64); /* a piece ends anywhere */
        for (size_t i = 0; i < BATCH && starts[i] < end; i++) {
            float values[BATCH + 1];
            const char *at = starts[i];
            size_t most = random_below(&seed, 8) ? BATCH : random_below(&seed, BATCH);
            values[most] = -1;
            size_t read = kernels->read_floats(&at, end, values, most);
            tally.wrong += at != starts[i + read] || at > end || read > most || values[most] != -1;
            for (size_t k = 0; k < read; k++, i++, tally.read++) {
                float wanted = (float)strtod(starts[i], NULL);
                if ((bits_of(values[k]) != bits_of(wanted) ||
                     !is_json_number(starts[i], starts[i + 1] - 1)) &&
                    tally.wrong++ < 20)
                    fprintf(stderr, "%.60s was read as %a\n", starts[i], (double)values[k]);
            }
        }
    }
    return tally;
}
