#include "api/formats/json/numbers.h"

#include <math.h>

#include "api/base/decimal.h"
#include "engine/layout.h"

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
    return fail(scanner->rules.account->error, MALFORMED_BODY,
                "%s has %s at position %zu, where %s belongs", scanner->rules.name,
                quoted(found).text, scanner->count, wanted);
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
    if (scanner->rules.takes_null && bytes_is(token, "null")) {
        scanner->first_null = min_size(scanner->first_null, scanner->count);
        *value = NAN;
        return true;
    }
    if (token.data[0] == '{')
        return fail(
            scanner->rules.account->error, MALFORMED_BODY,
            "%s has an object at position %zu, where a list of numbers belongs; " TYPED_ARRAY_ADVICE
            "%s",
            scanner->rules.name, scanner->count,
            scanner->rules.take_string
                ? ", or name the objects' member that has the row in input_path"
                : "");
    const char *end = token.data + token.size;
    if (!scanner->rules.take_string && token.size > 2 && token.data[0] == '"' && end[-1] == '"' &&
        parse_double(token.data + 1, end - 1, value) == end - 1)
        return true;
    if (parse_json_number(token.data, end, value) != end)
        return refuse_syntax(scanner, token, "a JSON number like -0.5 or 1e3");
    return true;
}

static bool refuse_ragged(const struct number_scanner *scanner)
{
    return fail(scanner->rules.account->error, SHAPE_MISMATCH,
                "%s is ragged at position %zu: it mixes numbers and lists at one depth",
                scanner->rules.name, scanner->count);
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
        return fail(scanner->rules.account->error, MALFORMED_BODY, "%s is nested more than %d deep",
                    scanner->rules.name, MAX_RANK);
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
        return fail(scanner->rules.account->error, SHAPE_MISMATCH,
                    "%s is ragged: the list that ends before position %zu has %zu entries, but "
                    "those before it have %zu",
                    scanner->rules.name, scanner->count, length, *dim);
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
    if (c != ',')
        return refuse_syntax(scanner, mark, "a comma or ]");
    return true;
}

/* A kernel call is worth its cost only if it reads LEAST_KERNEL_GAIN numbers or more. */
enum { FULL_BATCH = 1024, LEAST_KERNEL_GAIN = 4, KERNEL_PAUSE = 32 };

/* Numbers on their way to the owner, as the type that it asks for. */
struct batch {
    size_t count;
    size_t kernel_pause; /* the numbers that the library reads before the kernel is tried again */
    union {
        float floats[FULL_BATCH + WIDEST_VECTOR]; /* as the kernel reads whole vectors */
        double doubles[FULL_BATCH];
    };
};

static void add_to_batch(const struct number_scanner *scanner, struct batch *batch, double number)
{
    if (scanner->rules.dtype == DTYPE_FLOAT32)
        batch->floats[batch->count++] = (float)number;
    else
        batch->doubles[batch->count++] = number;
}

static bool flush_batch(const struct number_scanner *scanner, struct batch *batch)
{
    struct bytes numbers = {(const char *)batch->floats,
                            dtype_bytes(scanner->rules.dtype, batch->count)};
    batch->count = 0;
    if (!numbers.size)
        return true;
    return scanner->rules.take(scanner->rules.context, numbers);
}

/* Returns whether the kernel read any. After it has read only a few, it is skipped for a while. */
static bool try_kernel(const struct scanner_rules *rules, const char **next, const char *end,
                       struct batch *batch)
{
    if (batch->kernel_pause) {
        batch->kernel_pause--;
        return false;
    }
    size_t read = rules->kernels->read_floats(next, end, batch->floats + batch->count,
                                              COUNT_OF(batch->floats) - batch->count);
    batch->count += read;
    batch->kernel_pause = read < LEAST_KERNEL_GAIN ? KERNEL_PAUSE : 0;
    return read;
}

/*
 * Reads numbers that lie whole in the bytes, and the commas between them, until the batch is full.
 * The kernel takes all that it is sure of, and the library each one at which that stops.
 */
static void scan_in_place(const struct number_scanner *scanner, struct bytes *bytes,
                          struct batch *batch)
{
    const struct scanner_rules *rules = &scanner->rules;
    bool has_kernel = rules->kernels && rules->dtype == DTYPE_FLOAT32 && scanner->depth;
    const char *next = bytes->data, *end = next + bytes->size, *taken = next;
    while (batch->count < FULL_BATCH) {
        if (has_kernel && try_kernel(rules, &next, end, batch))
            taken = next - 1;
        next += next < end && *next == ' ';
        if (batch->count >= FULL_BATCH || next >= end)
            break;
        double number;
        const char *stop = parse_json_number(next, end, &number);
        if (stop == next || stop == end || stop - next > MAX_NUMBER_BYTES || !ends_token(*stop))
            break;
        add_to_batch(scanner, batch, number);
        taken = stop;
        if (*stop != ',' || !scanner->depth)
            break;
        next = stop + 1;
    }
    bytes_take(bytes, (size_t)(taken - bytes->data));
}

/* Gathers a cut number, a word such as NaN, or a mistake, and adds it once it is whole. */
static bool scan_token(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes,
                       struct batch *batch)
{
    size_t length = 0;
    while (length < bytes->size && !ends_token(bytes->data[length]))
        length++;
    if (token->size + length > MAX_NUMBER_BYTES)
        return fail(scanner->rules.account->error, MALFORMED_BODY,
                    "the value at position %zu of %s is not a number of up to %d characters",
                    scanner->count, scanner->rules.name, MAX_NUMBER_BYTES);
    if (!buffer_append(scanner->rules.account, token, bytes_take(bytes, length)))
        return false;
    if (!bytes->size)
        return true;
    struct bytes text = buffer_bytes(token);
    token->size = 0;
    double number;
    if (!parse_token(scanner, text, &number))
        return false;
    add_to_batch(scanner, batch, number);
    return true;
}

static bool count_values(struct number_scanner *scanner, size_t count, bool are_strings)
{
    if (!scanner->has_rank) {
        fix_rank(scanner);
        scanner->has_strings = are_strings;
    }
    if (are_strings != scanner->has_strings)
        return fail(scanner->rules.account->error, MALFORMED_BODY,
                    "%s mixes numbers and strings at position %zu; send numbers without quotes",
                    scanner->rules.name, scanner->count);
    if (scanner->depth != scanner->shape.rank)
        return refuse_ragged(scanner);
    scanner->count += count;
    end_values(scanner, count);
    return true;
}

/* An escaped quote may end the string too: no row has one, so it is refused anyway. */
static bool scan_string(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes)
{
    const char *quote = memchr(bytes->data, '"', bytes->size);
    struct bytes text = bytes_split(bytes, '"');
    if (!quote || token->size) {
        if (!buffer_append(scanner->rules.account, token, text))
            return false;
        text = buffer_bytes(token);
    }
    if (!quote)
        return true;
    token->size = 0;
    if (!count_values(scanner, 1, true))
        return false;
    return scanner->rules.take_string(scanner->rules.context, text);
}

static bool scan_some(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes,
                      struct batch *batch)
{
    size_t before = batch->count;
    if (scanner->expects == IN_STRING)
        return scan_string(scanner, token, bytes);
    if (!token->size && (scanner->expects == COMMA_OR_CLOSE || ends_token(bytes->data[0])))
        return scan_mark(scanner, bytes_take(bytes, 1));
    if (!token->size && bytes->data[0] == '"' && scanner->rules.take_string) {
        scanner->expects = IN_STRING;
        bytes_take(bytes, 1);
        return true;
    }
    if (!token->size)
        scan_in_place(scanner, bytes, batch);
    if (batch->count == before && !scan_token(scanner, token, bytes, batch))
        return false;
    if (batch->count == before)
        return true;
    return count_values(scanner, batch->count - before, false);
}

void scanner_begin(struct number_scanner *scanner, const struct scanner_rules *rules)
{
    assert(rules->dtype == DTYPE_FLOAT32 || rules->dtype == DTYPE_FLOAT64);
    *scanner = (struct number_scanner){*rules, .first_null = NO_INDEX};
}

bool scan_numbers(struct number_scanner *scanner, struct buffer *token, struct bytes *bytes)
{
    struct batch batch;
    batch.count = batch.kernel_pause = 0;
    while (bytes->size && !scanner->done) {
        if (!scan_some(scanner, token, bytes, &batch))
            return false;
        if (batch.count >= FULL_BATCH && !flush_batch(scanner, &batch))
            return false;
    }
    return flush_batch(scanner, &batch);
}
