#include "api/base/text.h"

#include "api/base/decimal.h"

struct bytes bytes_trim(struct bytes bytes)
{
    while (bytes.size && is_space(bytes.data[0]))
        bytes_take(&bytes, 1);
    while (bytes.size && is_space(bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

struct bytes bytes_split(struct bytes *bytes, char separator)
{
    const char *found = memchr(bytes->data, separator, bytes->size);
    struct bytes front = bytes_take(bytes, found ? (size_t)(found - bytes->data) : bytes->size);
    bytes_take(bytes, 1);
    return front;
}

struct bytes bytes_split_unquoted(struct bytes *bytes, char separator)
{
    size_t length = 0;
    for (bool in_quotes = false; length < bytes->size; length++) {
        char c = bytes->data[length];
        if (c == separator && !in_quotes)
            break;
        in_quotes ^= c == '"';
        if (in_quotes && c == '\\')
            length++; /* skips the escaped character */
    }
    struct bytes front = bytes_take(bytes, length);
    bytes_take(bytes, 1);
    return front;
}

bool bytes_drop_token(struct bytes *bytes, const char *token)
{
    *bytes = bytes_trim(*bytes);
    return bytes_drop_prefix(bytes, token);
}

bool bytes_contain(struct bytes bytes, const char *part)
{
    for (; bytes.size; bytes_take(&bytes, 1))
        if (bytes_drop_prefix(&bytes, part))
            return true;
    return false;
}

uint64_t hash_of(struct bytes bytes)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (uint8_t)bytes.data[i]) * 0x100000001b3;
    return hash;
}

int compare_bytes(struct bytes a, struct bytes b)
{
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool bytes_end_with(struct bytes bytes, const char *suffix)
{
    size_t tail = strlen(suffix);
    return bytes.size >= tail && !memcmp(bytes.data + bytes.size - tail, suffix, tail);
}

/* The length of the UTF-8 character at the front, or 0 if it is not one (RFC 3629, section 4). */
static size_t character_length(struct bytes text)
{
    const unsigned char *c = (const unsigned char *)text.data;
    if (c[0] < 0x80)
        return 1;
    if (c[0] < 0xc2 || c[0] > 0xf4)
        return 0;
    size_t length = 2;
    if (c[0] >= 0xf0)
        length = 4;
    else if (c[0] >= 0xe0)
        length = 3;
    if (length > text.size)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (c[i] < 0x80 || c[i] > 0xbf)
            return 0;
    bool is_overlong = (c[0] == 0xe0 && c[1] < 0xa0) || (c[0] == 0xf0 && c[1] < 0x90);
    bool is_surrogate = c[0] == 0xed && c[1] > 0x9f;
    bool is_past_unicode = c[0] == 0xf4 && c[1] > 0x8f;
    return is_overlong || is_surrogate || is_past_unicode ? 0 : length;
}

bool is_utf8(struct bytes text)
{
    while (text.size)
        if (!bytes_take(&text, (unsigned char)text.data[0] < 0x80 ? 1 : character_length(text))
                 .size)
            return false;
    return true;
}

void write_integer(struct writer *writer, int64_t value)
{
    char digits[DECIMAL_BYTES];
    write_bytes(writer, (struct bytes){digits, (size_t)(print_integer(digits, value) - digits)});
}

/* The code point of one valid character. */
static uint32_t code_point(struct bytes character)
{
    const unsigned char *c = (const unsigned char *)character.data;
    uint32_t point = character.size == 1 ? c[0] : c[0] & (0xffu >> (character.size + 1));
    for (size_t i = 1; i < character.size; i++)
        point = point << 6 | (c[i] & 0x3fu);
    return point;
}

/* Whether a terminal or an editor would obey it: a control, a line end or a change of direction. */
static bool is_control(uint32_t point)
{
    static const uint32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                         {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

void write_masked(struct writer *writer, struct bytes text)
{
    while (text.size) {
        size_t length = character_length(text);
        struct bytes character = bytes_take(&text, length ? length : 1);
        write_bytes(writer,
                    !length || is_control(code_point(character)) ? bytes_of("?") : character);
    }
}

static void write_escape(struct writer *writer, uint32_t point)
{
    char escape[] = "\\u0000";
    for (size_t digit = strlen(escape); point; point >>= 4)
        escape[--digit] = "0123456789abcdef"[point & 15];
    write_text(writer, escape);
}

/* The same test as below. A byte's top bit ends up set if it is out of range, or equals a mark. */
static bool eight_need_no_escape(const char *text)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return !((word | (word + ones) | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
              ((word ^ '\\' * ones) - ones)) &
             0x80 * ones);
}

static bool needs_no_escape(char c)
{
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

void write_json_string(struct writer *writer, struct bytes text)
{
    write_text(writer, "\"");
    while (text.size) {
        if (bytes_drop_prefix(&text, ESCAPED_NUL)) {
            write_text(writer, "\\u0000");
            continue;
        }
        size_t plain = 0;
        while (plain + 8 <= text.size && eight_need_no_escape(text.data + plain))
            plain += 8;
        while (plain < text.size && needs_no_escape(text.data[plain]))
            plain++;
        size_t length = plain ? plain : character_length(text);
        struct bytes front = bytes_take(&text, length ? length : 1);
        char c = front.data[0];
        if (!length)
            write_text(writer, "\\ufffd");
        else if (c == '"' || c == '\\')
            write_text(writer, (char[]){'\\', c, 0});
        else if (!plain && is_control(code_point(front)))
            write_escape(writer, code_point(front));
        else
            write_bytes(writer, front);
    }
    write_text(writer, "\"");
}

void write_choice(struct writer *writer, const char *choice)
{
    write_text(writer, writer->size ? ", " : "");
    write_text(writer, choice);
}

struct quotation quoted(struct bytes text)
{
    struct quotation quotation;
    struct writer writer = WRITER_ON(quotation.text);
    write_text(&writer, "'");
    while (text.size && writer.size <= QUOTED_BYTES) {
        struct bytes character = bytes_take(&text, 1);
        write_bytes(&writer, character.data[0] ? character : bytes_of("\\0"));
    }
    write_text(&writer, text.size ? "...'" : "'");
    return quotation;
}

struct bytes before_quotations(const char *message)
{
    for (const char *quote = message; (quote = strpbrk(quote, "'\"")); quote++) {
        struct bytes before = {message, (size_t)(quote - message)};
        bool opens = !before.size || quote[-1] == ' '; /* else it closes, or is an apostrophe */
        size_t word = strlen("tensor ");
        bool names_tensor = before.size >= word && !memcmp(quote - word, "tensor ", word);
        if (opens && !names_tensor)
            return before;
    }
    return bytes_of(message);
}

struct quotation as_string(struct bytes word)
{
    struct quotation string;
    struct writer writer = WRITER_ON(string.text);
    write_bytes(&writer, word);
    return string;
}
