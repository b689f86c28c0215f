#include "api/formats/json_numbers.h"

#include <math.h>

#include "api/decimal.h"

static bool ends_token(char c)
{
    return c == ',' || c == ']' || c == '}' || c == '[' || is_space(c);
}

/* JSON's grammar is stricter than the parser's: a digit on each side of the point, and no 01. */
static const char *parse_json_number(const char *text, const char *end, double *value)
{
    const char *first = text + (*text == '-'), *after = first;
    while (after < end && is_digit(*after))
        after++;
    if (after == first || (*first == '0' && after - first > 1) ||
        (after < end && *after == '.' && (after + 1 == end || !is_digit(after[1]))))
        return text;
    return parse_double(text, end, value);
}

static bool refuse_syntax(const struct number_scanner *scanner, struct bytes found,
                          const char *wanted)
{
    return fail(scanner->account->error, MALFORMED_BODY,
                "%s has %s at position %zu, where %s belongs", scanner->name, quoted(found).text,
                scanner->count, wanted);
}

static bool parse_token(const struct number_scanner *scanner, struct bytes token, double *value)
{
    static const struct {
        const char *text;
        double value;
    } words[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *value = words[i].value;
        if (bytes_is(token, words[i].text))
            return true;
    }
    const char *end = token.data + token.size;
    if (scanner->takes_strings && token.size > 2 && token.data[0] == '"' && end[-1] == '"' &&
        parse_double(token.data + 1, end - 1, value) == end - 1)
        return true;
    return parse_json_number(token.data, end, value) == end ||
           refuse_syntax(scanner, token, "a JSON number like -0.5 or 1e3");
}

static bool refuse_ragged(const struct number_scanner *scanner)
{
    return fail(scanner->account->error, SHAPE_MISMATCH,
                "%s is ragged at position %zu: it mixes numbers and lists at one depth",
                scanner->name, scanner->count);
}

/* The first number or empty list shows how deep the numbers lie. */
static void fix_rank(struct number_scanner *scanner)
{
    scanner->has_rank = true;
    scanner->shape.rank = scanner->depth;
    for (size_t d = 0; d < scanner->depth; d++)
        scanner->shape.dims[d] = UNKNOWN_DIM;
}

static void end_value(struct number_scanner *scanner)
{
    scanner->lengths[scanner->depth]++;
    scanner->expects = COMMA_OR_CLOSE;
    scanner->done = !scanner->depth;
}

static bool open_list(struct number_scanner *scanner)
{
    if (scanner->has_rank && scanner->depth == scanner->shape.rank)
        return refuse_ragged(scanner);
    if (scanner->depth == MAX_RANK)
        return fail(scanner->account->error, MALFORMED_BODY, "%s is nested more than %d deep",
                    scanner->name, MAX_RANK);
    scanner->lengths[++scanner->depth] = 0;
    scanner->expects = VALUE_OR_CLOSE;
    return true;
}

static bool close_list(struct number_scanner *scanner)
{
    if (!scanner->has_rank)
        fix_rank(scanner);
    size_t length = scanner->lengths[scanner->depth], *dim = &scanner->shape.dims[--scanner->depth];
    if (*dim != UNKNOWN_DIM && *dim != length)
        return fail(scanner->account->error, SHAPE_MISMATCH,
                    "%s is ragged: the list that ends before position %zu has %zu entries, but "
                    "those before it have %zu",
                    scanner->name, scanner->count, length, *dim);
    *dim = length;
    end_value(scanner);
    return true;
}

static bool scan_mark(struct number_scanner *scanner, struct bytes mark)
{
    char c = mark.data[0];
    if (is_space(c))
        return true;
    if (c == ']' && scanner->expects != VALUE)
        return close_list(scanner);
    if (scanner->expects != COMMA_OR_CLOSE)
        return c == '[' ? open_list(scanner) : refuse_syntax(scanner, mark, "a number");
    scanner->expects = VALUE;
    return c == ',' || refuse_syntax(scanner, mark, "a comma or ]");
}

/*
 * Reads a number in place, or else by way of `token`: one that is cut, a word or a mistake.
 * `*whole` stays false while more of it may follow.
 */
static bool scan_number(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes,
                        double *value, bool *whole)
{
    const char *end = bytes->data + bytes->size;
    const char *stop = token->size ? bytes->data : parse_json_number(bytes->data, end, value);
    bool in_place = stop > bytes->data;
    for (; stop < end && !ends_token(*stop); stop++)
        in_place = false;
    struct bytes text = bytes_take(bytes, (size_t)(stop - bytes->data));
    if (token->size + text.size > MAX_NUMBER_BYTES)
        return fail(scanner->account->error, MALFORMED_BODY,
                    "the value at position %zu of %s is not a number of up to %d characters",
                    scanner->count, scanner->name, MAX_NUMBER_BYTES);
    *whole = stop < end;
    if (in_place && *whole)
        return true;
    if (!buffer_append(scanner->account, token, text))
        return false;
    text = buffer_bytes(token);
    token->size = *whole ? 0 : token->size;
    return !*whole || parse_token(scanner, text, value);
}

bool scan_numbers(struct number_scanner *scanner, struct buffer *token, struct bytes *input)
{
    double batch[NUMBER_BATCH];
    size_t batched = 0;
    struct bytes bytes = *input;
    while (bytes.size && !scanner->done) {
        if (!token->size && (scanner->expects == COMMA_OR_CLOSE || ends_token(bytes.data[0]))) {
            if (!scan_mark(scanner, bytes_take(&bytes, 1)))
                return false;
            continue;
        }
        bool whole;
        if (!scan_number(scanner, token, &bytes, &batch[batched], &whole))
            return false;
        if (!whole)
            break;
        if (!scanner->has_rank)
            fix_rank(scanner);
        if (scanner->depth != scanner->shape.rank)
            return refuse_ragged(scanner);
        scanner->count++;
        end_value(scanner);
        if (++batched == NUMBER_BATCH) {
            if (!scanner->take(scanner->context, batch, batched))
                return false;
            batched = 0;
        }
    }
    *input = bytes;
    return !batched || scanner->take(scanner->context, batch, batched);
}
