/* The table rows of JSON and JSON Lines. */
#include "api/formats/json/read.h"
#include "api/formats/json/rows.h"
#include "api/formats/json/write.h"

/* Raw floats may start with a bracket too, so the bytes up to a first string must be ASCII text. */
static enum likeness recognises(struct bytes prefix)
{
    enum { TELLING_BYTES = 16 }; /* after these, a stray byte is the reader's to name */
    prefix = bytes_take(&prefix, TELLING_BYTES);
    bytes_drop_prefix(&prefix, UTF8_BOM);
    struct bytes text = bytes_trim(prefix);
    if (!text.size)
        return prefix.size ? STARTS_ALIKE : UNLIKE;
    if (bytes_drop_prefix(&text, "{\"output\"") || bytes_drop_prefix(&text, "{\"input\""))
        return HAS_ITS_HEADER;
    for (size_t i = 0; i < text.size && text.data[i] != '"'; i++)
        if (!is_space(text.data[i]) && (text.data[i] < ' ' || text.data[i] > '~'))
            return UNLIKE;
    return text.data[0] == '{' || text.data[0] == '[' ? STARTS_ALIKE : UNLIKE;
}

const struct format json_format = {
    .name = format_names[FORMAT_JSON],
    .media_type = "application/json",
    .is_text = true,
    .recognises = recognises,
    .decoder = &json_decoder,
    .path_decoder = &json_path_decoder,
    .encoder = &json_encoder,
};

const struct format jsonl_format = {
    .name = format_names[FORMAT_JSONL],
    .media_type = "application/x-ndjson",
    .other_types = (const char *const[]){"application/jsonl", "application/ndjson",
                                         "application/jsonlines", "application/x-jsonlines", NULL},
    .is_bare = true,
    .is_text = true,
    .decoder = &json_lines_decoder,
    .path_decoder = &json_lines_decoder,
    .encoder = &json_lines_encoder,
};
