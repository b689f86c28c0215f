#include "api/formats/json_numbers.h"

#include <math.h>

#include "api/base/decimal.h"

static bool ends_token(char c)
{
    return c == ',' || c == ']' || c == '}' || c == '[' || is_space(c);
}

/* JSON's grammar is stricter than the parser's: a digit on each side of the point, and no 01. */
static inline const char *parse_json_number(const char *text, const char *end, double *value)
{
    /* Signs are random, so the parser's branch on one would be mispredicted half the time. */
    static const double signs[] = {1, -1};
    bool negative = *text == '-';
    const char *first = text + negative, *after = first;
    while (after < end && is_digit(*after))
        after++;
    if (after == first || (after - first > 1 && *first == '0') ||
        (after < end && *after == '.' && (after + 1 == end || !is_digit(after[1]))))
        return text;
    after = parse_double(first, end, value);
    *value *= signs[negative];
    return after;
}

static bool refuse_syntax(const struct number_scanner *scanner, struct bytes found,
                          const char *wanted)
{
    return fail(scanner->account->error, MALFORMED_BODY,
                "%s has %s at position %zu, where %s belongs", scanner->name, quoted(found).text,
                scanner->count, wanted);
}

static bool parse_token(struct number_scanner *scanner, struct bytes token, double *value)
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
    if (scanner->takes_null && bytes_is(token, "null")) {
        scanner->first_null = min_size(scanner->first_null, scanner->count);
        *value = NAN;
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

static void end_values(struct number_scanner *scanner, size_t count)
{
    scanner->lengths[scanner->depth] += count;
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
    end_values(scanner, 1);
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

/* Reads up to `most` numbers that lie whole in the bytes, and the commas between them. */
static size_t scan_in_place(struct bytes *bytes, double *numbers, size_t most)
{
    const char *next = bytes->data, *end = next + bytes->size, *taken = next;
    size_t count = 0;
    while (count < most && next < end) {
        const char *stop = parse_json_number(next, end, &numbers[count]);
        if (stop == next || stop == end || stop - next > MAX_NUMBER_BYTES ||
            (*stop != ',' && !ends_token(*stop)))
            break;
        count++;
        taken = stop;
        if (*stop != ',')
            break;
        next = stop + 1;
        if (next < end && *next == ' ')
            next++;
    }
    bytes_take(bytes, (size_t)(taken - bytes->data));
    return count;
}

/* Gathers a number that is cut, a word such as NaN, or a mistake. Sets `count` once it is whole. */
static bool scan_token(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes,
                       double *number, size_t *count)
{
    size_t length = 0;
    while (length < bytes->size && !ends_token(bytes->data[length]))
        length++;
    if (token->size + length > MAX_NUMBER_BYTES)
        return fail(scanner->account->error, MALFORMED_BODY,
                    "the value at position %zu of %s is not a number of up to %d characters",
                    scanner->count, scanner->name, MAX_NUMBER_BYTES);
    if (!buffer_append(scanner->account, token, bytes_take(bytes, length)))
        return false;
    if (!bytes->size)
        return true;
    struct bytes text = buffer_bytes(token);
    token->size = 0;
    *count = 1;
    return parse_token(scanner, text, number);
}

static bool count_numbers(struct number_scanner *scanner, size_t count)
{
    if (!scanner->has_rank)
        fix_rank(scanner);
    if (scanner->depth != scanner->shape.rank)
        return refuse_ragged(scanner);
    scanner->count += count;
    end_values(scanner, count);
    return true;
}

bool scan_numbers(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes)
{
    double batch[NUMBER_BATCH];
    size_t batched = 0;
    while (bytes->size && !scanner->done) {
        if (!token->size && (scanner->expects == COMMA_OR_CLOSE || ends_token(bytes->data[0]))) {
            if (!scan_mark(scanner, bytes_take(bytes, 1)))
                return false;
            continue;
        }
        size_t most = scanner->depth ? NUMBER_BATCH - batched : 1;
        size_t count = token->size ? 0 : scan_in_place(bytes, batch + batched, most);
        if ((!count && !scan_token(scanner, token, bytes, batch + batched, &count)) ||
            (count && !count_numbers(scanner, count)))
            return false;
        if ((batched += count) == NUMBER_BATCH) {
            if (!scanner->take(scanner->context, batch, batched))
                return false;
            batched = 0;
        }
    }
    return !batched || scanner->take(scanner->context, batch, batched);
}
