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

struct number_tally misread_numbers(const struct kernels *kernels, uint64_t seed, size_t count)
{
    struct number_tally tally = {0};
    for (size_t done = 0; done < count; done += BATCH) {
        char text[BATCH * (LONGEST_SPELLING + 8)], *end = text;
        const char *starts[BATCH + 1] = {text};
        for (size_t i = 0; i < BATCH; i++) {
            end = stpcpy(end, (const char *[]){"", "", " ", "\r\n\t  "}[random_below(&seed, 4)]);
            end += spell_number(&seed, end);
            *end++ = ',';
            starts[i + 1] = end;
        }
        *end = '\0';
        end -= random_below(&seed, 64); /* a piece of an upload ends anywhere */
        for (size_t i = 0; i < BATCH && starts[i] < end; i++) {
            float values[BATCH];
            const char *at = starts[i];
            size_t read = kernels->read_floats(&at, end, values, BATCH - i);
            tally.wrong += at != starts[i + read] || at > end;
            for (size_t k = 0; k < read; k++, i++, tally.read++) {
                float wanted = (float)strtod(starts[i], NULL);
                if ((values[k] != wanted || !signbit(values[k]) != !signbit(wanted)) &&
                    tally.wrong++ < 20)
                    fprintf(stderr, "%.60s was read as %a\n", starts[i], (double)values[k]);
            }
        }
    }
    return tally;
}
