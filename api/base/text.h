/* Reading and writing text that has a length, because a client's text may hold a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* Borrowed bytes. */
struct bytes {
    const char *data;
    size_t size;
};

static inline struct bytes bytes_of(const char *string)
{
    return (struct bytes){string ? string : "", string ? strlen(string) : 0};
}

/* Removes up to `most` bytes from the front, and returns them. */
static inline struct bytes bytes_take(struct bytes *bytes, size_t most)
{
    struct bytes front = {bytes->data, most < bytes->size ? most : bytes->size};
    bytes->data += front.size;
    bytes->size -= front.size;
    return front;
}

static inline bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline int hex_value(char digit)
{
    return is_digit(digit) ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

struct bytes bytes_trim(struct bytes);
/* Removes and returns what stands before the first separator, and drops that separator. */
struct bytes bytes_split(struct bytes *, char separator);
/* Goes through a list of words: one string, or null, with a space between the words. */
#define FOR_EACH_WORD(word, words)                         \
    for (struct bytes word##_rest = bytes_of(words), word; \
         word##_rest.size && ((word) = bytes_split(&word##_rest, ' ')).data;)
/* Like bytes_split(), but skips a separator in double quotes, as HTTP's headers have them. */
struct bytes bytes_split_unquoted(struct bytes *, char separator);
/* Whether `part` occurs in the bytes, in any letter case. */
bool bytes_contain(struct bytes, const char *part);
/* Trims the bytes, and then does as bytes_drop_prefix(). */
bool bytes_drop_token(struct bytes *, const char *token);

/* Removes `prefix`, in any letter case, and returns whether it was there. */
static inline bool bytes_drop_prefix(struct bytes *bytes, const char *prefix)
{
    /* Tables are searched with this, and the first letter rules out most rows. */
    if (*prefix && (!bytes->size || (*bytes->data | 0x20) != (*prefix | 0x20)))
        return false;
    size_t length = strlen(prefix);
    if (length > bytes->size || (length && strncasecmp(bytes->data, prefix, length) != 0))
        return false;
    bytes_take(bytes, length);
    return true;
}

/* Whether the bytes are `word`, in any letter case. */
static inline bool bytes_is(struct bytes bytes, const char *word)
{
    return bytes_drop_prefix(&bytes, word) && !bytes.size;
}

/* Exact comparisons, in which letter case counts. */
static inline bool same_bytes(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}
bool bytes_end_with(struct bytes, const char *suffix);
static inline bool ends_with(const char *string, const char *suffix)
{
    return bytes_end_with(bytes_of(string), suffix);
}
/* FNV-1a, which is enough against accidents. */
uint64_t hash_of(struct bytes);
/* Orders as strcmp() does. */
int compare_bytes(struct bytes, struct bytes);

bool is_utf8(struct bytes);
/* A C string cannot hold a NUL, so text from JSON has these two bytes for one, as Java's does. */
#define ESCAPED_NUL "\xc0\x80"
#define UTF8_BOM "\xef\xbb\xbf"

/* Fills a caller's array, always ends it with a NUL, and drops what does not fit. */
struct writer {
    char *data;
    size_t size, capacity;
};
#define WRITER_ON(array) writer_on(array, sizeof(array))

static inline struct writer writer_on(char *data, size_t capacity)
{
    data[0] = '\0';
    return (struct writer){data, 0, capacity};
}

/* The two writers are inline, so that a literal costs neither a call nor a strlen(). */
static inline void write_bytes(struct writer *writer, struct bytes bytes)
{
    size_t room = writer->capacity - writer->size - 1;
    if (bytes.size > room)
        bytes.size = room;
    memcpy(writer->data + writer->size, bytes.data, bytes.size);
    writer->size += bytes.size;
    writer->data[writer->size] = '\0';
}

static inline void write_text(struct writer *writer, const char *text)
{
    write_bytes(writer, bytes_of(text));
}

void write_integer(struct writer *, int64_t);
/* A JSON string, with U+FFFD for invalid UTF-8. It takes at most JSON_STRING_BYTES(size). */
void write_json_string(struct writer *, struct bytes);
#define JSON_STRING_BYTES(size) (6 * (size) + 2)
/* Text for a terminal, with ? for each control character and each byte that is not UTF-8. */
void write_masked(struct writer *, struct bytes);
/* Adds to a list that is separated by commas and spaces. */
void write_choice(struct writer *, const char *);

/* The start of a client's text in quotes, for a message: quoted(value).text */
enum { QUOTED_BYTES = 100 }; /* enough for the name of a tensor deep in a model */
struct quotation {
    char text[QUOTED_BYTES + 16];
};
struct quotation quoted(struct bytes);
/* A short word as a C string. */
struct quotation as_string(struct bytes);
/* A message up to its first quotation of anything but a name that follows the word "tensor". */
struct bytes before_quotations(const char *message);
