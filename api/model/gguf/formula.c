#include "api/model/gguf/formula.h"

#include <assert.h>
#include <math.h>

#include "api/base/decimal.h"

// NOLINTBEGIN(misc-no-recursion): as deep as our own formulas nest

double word_value(struct bytes word)
{
    return (double)(hash_of(word) >> 11); /* a double holds 53 bits */
}

/* A higher rank binds tighter. apply() has the results in this order. */
static const struct {
    const char *text;
    int rank;
} signs[] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<=", 3}, {">=", 3}, {"<", 3},
             {">", 3},  {"+", 4},  {"-", 4},  {"*", 5},  {"//", 5}, {"/", 5},  {"%", 5}};
enum { SIGNS = COUNT_OF(signs) };

/* SIGNS if the text does not start with a sign of at least this rank. */
static size_t take_sign(struct bytes *text, int rank)
{
    size_t sign = 0;
    while (sign < SIGNS && !(signs[sign].rank >= rank && bytes_drop_token(text, signs[sign].text)))
        sign++;
    return sign;
}

static double apply(size_t sign, double a, double b)
{
    double whole = floor(a / b);
    bool either = a != 0 || b != 0, both = a != 0 && b != 0;
    const double results[SIGNS] = {either,  both,  a == b, a != b, a <= b, a >= b, (a < b),
                                   (a > b), a + b, a - b,  a * b,  whole,  a / b,  a - b * whole};
    return results[sign];
}

/* Takes a function's arguments, and the bracket after them. Without a name, it is only brackets. */
static double take_call(const struct variables *variables, struct bytes name, struct bytes *text,
                        size_t layer)
{
    static const struct {
        const char *name;
        double (*apply)(double);
    } functions[] = {{"ln", log}, {"sqrt", sqrt}, {"floor", floor}, {"ceil", ceil}};
    double value = 0;
    if (bytes_is(name, "first")) {
        struct bytes condition = *text;
        size_t first = 0;
        do
            *text = condition;
        while (take_formula(variables, text, first) == 0 && ++first < variables->layers);
        value = (double)first;
    } else {
        value = take_formula(variables, text, layer);
    }
    if (bytes_is(name, "min"))
        value = fmin(value, take_formula(variables, text, layer));
    if (bytes_is(name, "at"))
        value = take_formula(variables, text, (size_t)fmax(value, 0));
    bytes_drop_token(text, ")");
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (bytes_is(name, functions[i].name))
            return functions[i].apply(value);
    return value;
}

static double take_operand(const struct variables *variables, struct bytes *text, size_t layer)
{
    if (bytes_drop_token(text, "'"))
        return word_value(bytes_split(text, '\''));
    if (is_digit(text->data[0])) {
        double number;
        bytes_take(text, (size_t)(parse_double(text->data, text->data + text->size, &number) -
                                  text->data));
        return number;
    }
    struct bytes name =
        bytes_take(text, strspn(text->data, "abcdefghijklmnopqrstuvwxyz0123456789_."));
    if (bytes_drop_prefix(text, "("))
        return take_call(variables, name, text, layer);
    assert(name.size);
    return bytes_is(name, "layer") ? (double)layer : variables->value_of(variables, name, layer);
}

/* Takes operands for as long as the signs between them have at least this rank. */
static double take_ranked(const struct variables *variables, struct bytes *text, size_t layer,
                          int rank)
{
    double value = take_operand(variables, text, layer);
    for (size_t sign = take_sign(text, rank); sign != SIGNS; sign = take_sign(text, rank))
        value = apply(sign, value, take_ranked(variables, text, layer, signs[sign].rank + 1));
    return value;
}

double take_formula(const struct variables *variables, struct bytes *text, size_t layer)
{
    double value = take_ranked(variables, text, layer, 0);
    if (bytes_drop_token(text, "?")) {
        double if_true = take_formula(variables, text, layer);
        bytes_drop_token(text, ":");
        double if_false = take_formula(variables, text, layer);
        return value != 0 ? if_true : if_false;
    }
    bytes_drop_token(text, ",");
    return value;
}

// NOLINTEND(misc-no-recursion)
