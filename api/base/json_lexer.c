#include "api/base/json_lexer.h"

#include <assert.h>
#include <ctype.h>

#include "api/base/decimal.h"

void json_enter(struct json_lexer *lexer)
{
    lexer->is_entering = true;
}

void json_skip(struct json_lexer *lexer)
{
    lexer->is_skipping = true;
    lexer->skipped_depth = lexer->depth;
}

void json_taken(struct json_lexer *lexer)
{
    lexer->place = lexer->depth ? AFTER_VALUE : AT_VALUE;
}

static enum json_event refuse(const struct json_lexer *lexer, struct bytes found,
                              const char *wanted)
{
    error_set(lexer->error, MALFORMED_BODY, NULL, "there is %s where %s belongs",
              quoted(found).text, wanted);
    if (!found.data[0])
        error_append(lexer->error, "; if it is UTF-16, save it as UTF-8");
    return JSON_FAULT;
}

static enum json_event end_value(struct json_lexer *lexer)
{
    json_taken(lexer);
    if (!lexer->is_skipping)
        return JSON_CLOSE;
    lexer->is_skipping = lexer->depth > lexer->skipped_depth;
    return lexer->is_skipping ? JSON_NEEDS_MORE : JSON_SKIPPED;
}

/* Adds to the text of the current key or value, as far as that has room. */
static void note(struct json_lexer *lexer, struct bytes part)
{
    size_t kept = json_text(lexer).size;
    lexer->length += part.size;
    memcpy(lexer->text + kept, part.data, json_text(lexer).size - kept);
}

/* Takes the next character of an escape, and returns whether JSON allows it there. */
static bool continue_escape(struct json_lexer *lexer, char c)
{
    if (lexer->hex_digits_due) {
        lexer->hex_digits_due--;
        return isxdigit((unsigned char)c);
    }
    lexer->after_backslash = false;
    lexer->hex_digits_due = c == 'u' ? 4 : 0;
    return is_one_of(c, "\"\\/bfnrtu");
}

static enum json_event refuse_escape(const struct json_lexer *lexer, const char *character)
{
    error_set(lexer->error, MALFORMED_BODY, NULL,
              "a string has %s in an escape, where JSON does not allow it; write a backslash "
              "as \\\\, and four hex digits after \\u",
              quoted((struct bytes){character, 1}).text);
    return JSON_FAULT;
}

static enum json_event read_string(struct json_lexer *lexer, struct bytes *bytes)
{
    size_t length = 0;
    for (; length < bytes->size; length++) {
        const char *next = &bytes->data[length];
        if (lexer->after_backslash || lexer->hex_digits_due) {
            if (!continue_escape(lexer, *next)) {
                bytes_take(bytes, length); /* so that the owner can say where the fault is */
                return refuse_escape(lexer, next);
            }
        } else if (*next == '"') {
            break;
        } else if (*next == '\\') {
            lexer->after_backslash = true;
        } else if ((unsigned char)*next < ' ') {
            bytes_take(bytes, length);
            return refuse(lexer, (struct bytes){next, 1}, "the rest of a string");
        }
    }
    bool is_whole = length < bytes->size;
    note(lexer, bytes_take(bytes, length + is_whole));
    if (!is_whole)
        return JSON_NEEDS_MORE;
    if (lexer->place == WITHIN_STRING)
        return end_value(lexer);
    lexer->place = AT_COLON;
    return lexer->is_skipping ? JSON_NEEDS_MORE : JSON_KEY;
}

static bool ends_word(char c)
{
    return is_space(c) || c == ',' || c == ']' || c == '}';
}

/* A word is a number, or true, false or null. Python's NaN and Infinity pass as numbers. */
static enum json_event read_word(struct json_lexer *lexer, struct bytes *bytes)
{
    size_t length = 0;
    while (length < bytes->size && !ends_word(bytes->data[length]))
        length++;
    note(lexer, bytes_take(bytes, length));
    if (!bytes->size)
        return JSON_NEEDS_MORE;
    struct bytes word = json_text(lexer);
    if (!word.size)
        return refuse(lexer, (struct bytes){bytes->data, 1}, "a value");
    const char *end = word.data + word.size;
    size_t digits = 0;
    while (digits < word.size && is_digit(word.data[digits]))
        digits++;
    if (digits == word.size || parse_double(word.data, end, &(double){0}) == end ||
        bytes_is(word, "null") || bytes_is(word, "true") || bytes_is(word, "false"))
        return end_value(lexer);
    return refuse(lexer, word, "a value");
}

static enum json_event begin_value(struct json_lexer *lexer, struct bytes *bytes)
{
    char c = bytes->data[0];
    if (!lexer->is_skipping && !lexer->is_entering)
        return JSON_VALUE;
    assert(!lexer->is_entering || c == '[' || c == '{');
    lexer->is_entering = false;
    lexer->length = 0;
    lexer->values++;
    if (c == '[' || c == '{') {
        if (lexer->depth == LEXER_DEPTH) {
            error_set(lexer->error, MALFORMED_BODY, NULL, "the JSON is nested more than %d deep",
                      LEXER_DEPTH);
            return JSON_FAULT;
        }
        lexer->closers[lexer->depth++] = c == '[' ? ']' : '}';
        lexer->place = c == '[' ? AT_VALUE_OR_CLOSE : AT_KEY_OR_CLOSE;
        bytes_take(bytes, 1);
    } else if (c == '"') {
        lexer->place = WITHIN_STRING;
        note(lexer, bytes_take(bytes, 1));
    } else {
        lexer->place = WITHIN_WORD;
    }
    return JSON_NEEDS_MORE;
}

static enum json_event read_mark(struct json_lexer *lexer, struct bytes *bytes)
{
    char c = bytes->data[0];
    bool may_close = lexer->place == AT_VALUE_OR_CLOSE || lexer->place == AT_KEY_OR_CLOSE ||
                     lexer->place == AFTER_VALUE;
    bool closes = may_close && c == lexer->closers[lexer->depth - 1];
    if (!closes && !is_space(c) && lexer->place <= AT_VALUE_OR_CLOSE)
        return begin_value(lexer, bytes);
    struct bytes mark = bytes_take(bytes, 1);
    lexer->line_ends += c == '\n';
    if (is_space(c))
        return JSON_NEEDS_MORE;
    if (closes) {
        lexer->depth--;
        lexer->length = 0;
        return end_value(lexer);
    }
    if (lexer->place == AFTER_VALUE) {
        lexer->place = lexer->closers[lexer->depth - 1] == ']' ? AT_VALUE : AT_KEY;
        return c == ',' ? JSON_NEEDS_MORE : refuse(lexer, mark, "a comma or a closing bracket");
    }
    if (lexer->place == AT_COLON) {
        lexer->place = AT_VALUE;
        return c == ':' ? JSON_NEEDS_MORE : refuse(lexer, mark, "a colon");
    }
    lexer->place = WITHIN_KEY;
    lexer->length = 0;
    note(lexer, mark);
    return c == '"' ? JSON_NEEDS_MORE : refuse(lexer, mark, "a key in double quotes");
}

enum json_event json_next(struct json_lexer *lexer, struct bytes *bytes)
{
    enum json_event event = JSON_NEEDS_MORE;
    while (event == JSON_NEEDS_MORE && bytes->size) {
        if (lexer->place == WITHIN_WORD)
            event = read_word(lexer, bytes);
        else if (lexer->place == WITHIN_KEY || lexer->place == WITHIN_STRING)
            event = read_string(lexer, bytes);
        else
            event = read_mark(lexer, bytes);
    }
    return event;
}

bool skip_bom(size_t *seen, struct bytes *bytes, struct error *error)
{
    for (; *seen < strlen(UTF8_BOM) && bytes->size; ++*seen) {
        if (bytes->data[0] == UTF8_BOM[*seen]) {
            bytes_take(bytes, 1);
            continue;
        }
        if (*seen || !bytes->data[0] || (unsigned char)bytes->data[0] >= 0xfe)
            return fail(error, MALFORMED_BODY, "the JSON looks like %s; save it as UTF-8",
                        *seen ? "another encoding" : "UTF-16");
        *seen = strlen(UTF8_BOM);
    }
    return true;
}
