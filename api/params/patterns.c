#include "api/params/patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MATCH_STEPS = 50000, MATCH_KIB = 256 };

struct pattern_reader patterns_of(const struct params *params, enum param id)
{
    return (struct pattern_reader){id, param_text(params, id), .names = bytes_of("")};
}

static bool compile(const struct pattern_reader *reader, struct pattern *pattern,
                    struct error *error)
{
    /* If no name has a space, one was a plus that a URL did not escape. */
    for (char *space; !reader->names_have_spaces && (space = strchr(pattern->text, ' '));)
        *space = '+';
    int fault;
    PCRE2_SIZE offset;
    pattern->code = pcre2_compile((PCRE2_SPTR)pattern->text + strlen("re:"), PCRE2_ZERO_TERMINATED,
                                  PCRE2_ANCHORED | PCRE2_NEVER_BACKSLASH_C, &fault, &offset, NULL);
    if (!pattern->code && fault != PCRE2_ERROR_HEAP_FAILED) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(fault, reason, sizeof reason);
        return fail_on(error, INVALID_PARAMETER, param_specs[pattern->id].name,
                       "%s %s is no regular expression: %s", param_specs[pattern->id].name,
                       quoted(bytes_of(pattern->text)).text, (const char *)reason);
    }
    pattern->match = pcre2_match_data_create(1, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    if (!pattern->code || !pattern->match || !pattern->limits) {
        pattern_close(pattern);
        return refuse_out_of_memory(error);
    }
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); /* where it may not, PCRE2 interprets */
    pcre2_set_match_limit(pattern->limits, MATCH_STEPS);
    pcre2_set_heap_limit(pattern->limits, MATCH_KIB);
    return true;
}

/* Takes =VALUE from the end of an override. */
static bool cut_value(struct pattern_reader *reader, struct error *error)
{
    struct bytes text = reader->names;
    const char *sign = memrchr(text.data, '=', text.size);
    size_t length = sign ? (size_t)(sign - text.data) : 0;
    if (!length)
        return fail_on(error, INVALID_PARAMETER, "override",
                       "override %s must be a pattern, then = and a scheme", quoted(text).text);
    reader->value = bytes_trim((struct bytes){sign + 1, text.size - length - 1});
    /* A look-ahead is the one place where a pattern has use for an = of its own. */
    for (size_t i = 1; i < length; i++)
        if (text.data[i] == '=' && !is_one_of(text.data[i - 1], "?<"))
            return fail_on(error, INVALID_PARAMETER, "override",
                           "override %s names several schemes; give it once for each",
                           quoted(text).text);
    reader->names = bytes_trim((struct bytes){text.data, length});
    return true;
}

bool pattern_open_next(struct pattern_reader *reader, struct pattern *pattern, struct error *error)
{
    if (!reader->names.size && !reader->texts.size)
        return false;
    if (!reader->names.size) {
        reader->names = bytes_split(&reader->texts, '\0');
        if (reader->id == P_OVERRIDE && !cut_value(reader, error))
            return false;
    }
    while (reader->names.size && is_space(reader->names.data[0]))
        bytes_take(&reader->names, 1);
    /* If no name has a comma, commas part names; an expression runs to the text's end. */
    bool is_expression =
        bytes_drop_prefix(&(struct bytes){reader->names.data, reader->names.size}, "re:");
    struct bytes text = is_expression || reader->names_have_commas
                            ? bytes_take(&reader->names, SIZE_MAX)
                            : bytes_trim(bytes_split(&reader->names, ','));
    *pattern = (struct pattern){reader->id, .value = reader->value};
    struct writer writer = WRITER_ON(pattern->text);
    write_bytes(&writer, text);
    return !is_expression || compile(reader, pattern, error);
}

bool pattern_open_expression(struct pattern *pattern, const char *text, struct error *error)
{
    *pattern = (struct pattern){.id = P_TARGETS};
    struct writer writer = WRITER_ON(pattern->text);
    write_text(&writer, text);
    return !text[writer.size] &&
           compile(&(struct pattern_reader){.names_have_spaces = true}, pattern, error);
}

void pattern_close(struct pattern *pattern)
{
    pcre2_code_free(pattern->code);
    pcre2_match_data_free(pattern->match);
    pcre2_match_context_free(pattern->limits);
}

bool check_patterns(const struct params *params, enum param id)
{
    struct error *error = params->account->error;
    struct pattern_reader reader = patterns_of(params, id);
    struct pattern pattern;
    size_t expressions = 0;
    while (pattern_open_next(&reader, &pattern, error)) {
        expressions += pattern.code != NULL;
        pattern_close(&pattern);
    }
    if (expressions > MAX_EXPRESSIONS)
        return fail_on(error, INVALID_PARAMETER, param_specs[id].name,
                       "%s has %zu regular expressions, and the limit is %d; give exact names, "
                       "which have no limit, or join expressions with |",
                       param_specs[id].name, expressions, MAX_EXPRESSIONS);
    return !error->code;
}

bool pattern_matches(const struct pattern *pattern, struct bytes name, struct error *error)
{
    if (!pattern->code)
        return same_bytes(name, bytes_of(pattern->text));
    int found = pcre2_match(pattern->code, (PCRE2_SPTR)name.data, name.size, 0, 0, pattern->match,
                            pattern->limits);
    if (found < 0 && found != PCRE2_ERROR_NOMATCH)
        return fail_on(error, INVALID_PARAMETER, param_specs[pattern->id].name,
                       "%s %s takes too many steps on %s; write a simpler one",
                       param_specs[pattern->id].name, quoted(bytes_of(pattern->text)).text,
                       quoted(name).text);
    return found >= 0;
}
