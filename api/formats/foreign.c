#include "api/formats/foreign.h"

#define ARRAY_ADVICE "send a safetensors file, or one array as np.save writes it"
#define COLUMN_ADVICE \
    "send its column as an array: see \"From Parquet or Arrow\" in docs/embeddings.md"
#define FORM_ADVICE \
    "send the file itself as the body: with curl, --data-binary @FILE in place of -F"
#define GZIP_ADVICE "add Content-Encoding: gzip, or unpack it"
#define JSON_ADVICE "send it as Content-Type: application/json"

/* A mask, where there is one, has the bits that count. */
#define SIGNATURE(bytes, mask) bytes, mask, sizeof(bytes) - 1
#define ARROW_MASK "\xff\xff\xff\xff\x07\0\0\xff\xff\xff\xff\xff\xff\xff\xff\xff"

/* Each spans 8 bytes or more, so that real values never match one. */
static const struct signature {
    const char *bytes, *mask;
    size_t size;
    const char *what, *advice;
} signatures[] = {
    {SIGNATURE("PK\3\4\0\0\0\0\0\0", "\xff\xff\xff\xff\xc0\xff\xf1\xf7\xf7\xff"),
     "a zip archive, such as an npz or a PyTorch .pt file", ARRAY_ADVICE},
    {SIGNATURE("\x80\2\x8a\x0a\x6c\xfc\x9c\x46", NULL), "a pickled PyTorch file", ARRAY_ADVICE},
    {SIGNATURE("\x80\4\x95\0\0\0\0\0\0\0\0\x8c\0numpy",
               "\xff\xfe\xff\0\0\0\0\xff\xff\xff\xff\xff\0\xff\xff\xff\xff\xff"),
     "a pickled array", ARRAY_ADVICE},
    {SIGNATURE("\x89HDF\r\n\x1a\n", NULL), "an HDF5 file", ARRAY_ADVICE},
    {SIGNATURE("GGUF\0\0\0\0", "\xff\xff\xff\xff\xfc\xff\xff\xff"), "a GGUF file", ARRAY_ADVICE},
    {SIGNATURE("PAR1\x15\0\x15\0", "\xff\xff\xff\xff\xff\xf9\xff\1"), "a Parquet file",
     COLUMN_ADVICE},
    {SIGNATURE("ARROW1\0\0", NULL), "an Arrow file", COLUMN_ADVICE},
    /* A stream has a marker, a length and a schema, which Polars lays out in its own way. */
    {SIGNATURE("\xff\xff\xff\xff\0\0\0\0\x10\0\0\0\0\0\x0a\0", ARROW_MASK), "an Arrow stream",
     COLUMN_ADVICE},
    {SIGNATURE("\xff\xff\xff\xff\0\0\0\0\x04\0\0\0\xf2\xff\xff\xff", ARROW_MASK), "an Arrow stream",
     COLUMN_ADVICE},
    {SIGNATURE("MATLAB 5.0", NULL), "a MATLAB file", ARRAY_ADVICE},
    {SIGNATURE("\x89PNG\r\n\x1a\n", NULL), "a PNG image", "decode it, and " ARRAY_ADVICE},
    {SIGNATURE("\xff\xd8\xff\xe0\0\x10JFIF", NULL), "a JPEG image", "decode it, and " ARRAY_ADVICE},
    {SIGNATURE("\xff\xd8\xff\xe1\0\0Exif", "\xff\xff\xff\xff\0\0\xff\xff\xff\xff"), "a JPEG image",
     "decode it, and " ARRAY_ADVICE},
    {SIGNATURE("RIFF\0\0\0\0WAVE", "\xff\xff\xff\xff\0\0\0\0\xff\xff\xff\xff"), "a WAV file",
     "decode it, and " ARRAY_ADVICE},
    {SIGNATURE("\x1f\x8b\x08\0\0\0\0\0\0\3", "\xff\xff\xff\xf7\0\0\0\0\xf9\xff"), "a gzip file",
     GZIP_ADVICE},
    {SIGNATURE("\x1f\x8b\x08\0\0\0\0\0\0\xff", "\xff\xff\xff\xf7\0\0\0\0\xf9\xff"), "a gzip file",
     GZIP_ADVICE},
    {SIGNATURE("version https://git-lfs", NULL), "a Git LFS pointer",
     "fetch the real file with git lfs pull"},
};

static bool starts_with(struct bytes prefix, const struct signature *signature)
{
    if (prefix.size < signature->size)
        return false;
    for (size_t i = 0; i < signature->size; i++)
        if ((prefix.data[i] ^ signature->bytes[i]) & (signature->mask ? signature->mask[i] : -1))
            return false;
    return true;
}

bool check_not_foreign(struct error *error, struct bytes prefix)
{
    for (const struct signature *s = signatures; s < signatures + COUNT_OF(signatures); s++)
        if (starts_with(prefix, s))
            return fail(error, UNSUPPORTED_MEDIA_TYPE, "this is %s; %s", s->what, s->advice);
    if (bytes_drop_prefix(&prefix, "--") && bytes_contain(prefix, ": form-data;"))
        return fail(error, UNSUPPORTED_MEDIA_TYPE, "the body is a form upload; " FORM_ADVICE);
    return true;
}

static bool is_separator(char c)
{
    return is_one_of(c, ",;\t\r\n");
}

/* A float's four bytes may all be digits, so there must be a separator too. */
static bool is_numeric_text(struct bytes text)
{
    enum { FEWEST_BYTES = 8, MOST_BYTES = 64 };
    bool has_digit = false, has_separator = false;
    text = bytes_take(&text, MOST_BYTES);
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (!is_digit(c) && !is_separator(c) && !is_one_of(c, " +-.eE[]\""))
            return false;
        has_digit |= is_digit(c);
        has_separator |= is_separator(c) || c == ' ' || c == '[';
    }
    return text.size >= FEWEST_BYTES && has_digit && has_separator;
}

/* A table with names in it. One float repeated may be printable too, but is never so varied. */
static bool is_varied_text(struct bytes text)
{
    enum { FEWEST_BYTES = 32, FEWEST_DISTINCT = 9, FEWEST_SEPARATORS = 3 };
    bool seen[UINT8_MAX + 1] = {0};
    size_t distinct = 0, separators = 0, beyond_ascii = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c < ' ' && !is_space((char)c))
            return false;
        distinct += !seen[c];
        seen[c] = true;
        separators += is_separator((char)c);
        beyond_ascii += c > '~';
    }
    if (beyond_ascii > text.size / 16) /* a few letters with accents, where floats have a third */
        return false;
    bool is_object = bytes_drop_prefix(&text, "{") && bytes_contain(text, "\":");
    return distinct >= FEWEST_DISTINCT &&
           (is_object || (text.size >= FEWEST_BYTES && separators >= FEWEST_SEPARATORS));
}

/* As spreadsheets save "Unicode text". Read as floats, these bytes are a NaN or subnormal. */
static bool is_utf16(struct bytes text)
{
    return text.size >= 8 && bytes_drop_prefix(&text, "\xff\xfe") && !text.data[1] &&
           !text.data[3] && !text.data[5];
}

bool looks_like_text(struct bytes prefix)
{
    bytes_drop_prefix(&prefix, UTF8_BOM);
    return is_numeric_text(prefix) || is_varied_text(prefix) || is_utf16(prefix);
}

const char *advice_for_type(struct bytes media_type)
{
    static const struct {
        const char *word, *advice;
    } by_word[] = {
        {"multipart/", FORM_ADVICE},
        {"gzip", "declare the type of its contents, and " GZIP_ADVICE},
        {"zip", "an npz or .pt archive must be unpacked, so " ARRAY_ADVICE},
        {"npz", "an npz or .pt archive must be unpacked, so " ARRAY_ADVICE},
        {"arrow", COLUMN_ADVICE},
        {"parquet", COLUMN_ADVICE},
        {"json", JSON_ADVICE},
        {"octet", RAW_ADVICE},
        {"binary", RAW_ADVICE},
    };
    for (size_t i = 0; i < COUNT_OF(by_word); i++)
        if (bytes_contain(media_type, by_word[i].word))
            return by_word[i].advice;
    return TEXT_ADVICE ", with no Content-Type";
}
