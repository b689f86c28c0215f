/* The format's table row, and its writer. */
#include "api/formats/member_text.h"
#include "api/formats/safetensors_header.h"
#include "api/formats/safetensors_read.h"

/* What follows the header's brace: nothing, the metadata, or a tensor's name and a field of it. */
static bool continues_as_header(struct bytes text)
{
    if (bytes_drop_token(&text, "}"))
        return !text.size;
    struct bytes key = bytes_trim(bytes_split_unquoted(&text, ':'));
    return bytes_is(key, "\"" METADATA_KEY "\"") ||
           (bytes_drop_token(&text, "{") &&
            (bytes_drop_token(&text, "\"dtype\"") || bytes_drop_token(&text, "\"shape\"") ||
             bytes_drop_token(&text, "\"data_offsets\"")));
}

static enum likeness recognises(struct bytes prefix)
{
    enum { LONGEST_HEADER = 100000000 }; /* the format's own limit */
    size_t length;
    if (prefix.size < LENGTH_BYTES + 2)
        return UNLIKE;
    memcpy(&length, bytes_take(&prefix, LENGTH_BYTES).data, LENGTH_BYTES);
    if (length < 2 || length > LONGEST_HEADER || prefix.data[0] != '{' ||
        !is_one_of(prefix.data[1], "\"} \t\r\n"))
        return UNLIKE;
    struct bytes header = bytes_take(&prefix, length);
    bytes_take(&header, 1);
    return continues_as_header(header) ? HAS_ITS_HEADER : STARTS_ALIKE;
}

static void write_metadata(struct writer *writer, const struct result *result)
{
    const char *separator = "\"" METADATA_PREFIX;
    write_text(writer, "{\"" METADATA_KEY "\":{");
    for (const struct member *member = result_begin(result); member < result_end(result);
         member++) {
        if (member->kind == MEMBER_TENSOR || member->kind == MEMBER_NULL ||
            member->kind == MEMBER_HEADER)
            continue;
        write_text(writer, separator);
        write_text(writer, member->name);
        write_text(writer, "\":");
        write_attribute(writer, member, true);
        separator = ",\"" METADATA_PREFIX;
    }
    write_text(writer, "}");
}

static void write_entry(struct writer *writer, const struct member *tensor, size_t offset)
{
    struct carrier carrier = member_carrier(tensor);
    write_text(writer, ",\"");
    write_text(writer, tensor->name);
    write_text(writer, "\":{\"dtype\":\"");
    write_text(writer, safetensors_dtypes[carrier.dtype]);
    write_text(writer, "\",\"shape\":[");
    write_dims(writer, &carrier.shape);
    write_text(writer, "],\"data_offsets\":[");
    write_integer(writer, (int64_t)offset);
    write_text(writer, ",");
    write_integer(writer, (int64_t)(offset + member_bytes(tensor).size));
    write_text(writer, "]}");
}

static size_t most_header_bytes(const struct result *result)
{
    enum { ENTRY_BYTES = SHAPE_TEXT_BYTES + 128 }; /* for all but a member's name and text */
    size_t bytes = ENTRY_BYTES;
    for (const struct member *member = result_begin(result); member < result_end(result); member++)
        bytes +=
            ENTRY_BYTES + JSON_STRING_BYTES(bytes_of(member->name).size +
                                            (member->kind == MEMBER_TEXT ? member->text.size : 0));
    return bytes;
}

static bool encode(struct reply *reply, const struct result *result)
{
    size_t capacity = most_header_bytes(result),
           count = (size_t)(result_end(result) - result_begin(result));
    char *head = buffer_extend(reply->account, &reply->state, LENGTH_BYTES + capacity);
    if (!head || !reply_add_piece(reply, (struct bytes){head, 0}))
        return false;
    struct writer writer = writer_on(head + LENGTH_BYTES, capacity);
    write_metadata(&writer, result);

    /* `output` goes last: the wider types stay aligned, and dequantize can convert as it reads. */
    size_t offset = 0;
    for (size_t i = 1; i <= count; i++) {
        const struct member *member = &result_begin(result)[i % count];
        if (member->kind != MEMBER_TENSOR)
            continue;
        write_entry(&writer, member, offset);
        offset += member_bytes(member).size;
        if (!reply_add_piece(reply, member_bytes(member)))
            return false;
    }
    write_text(&writer, "}");
    write_bytes(&writer, (struct bytes){"       ", -writer.size % DTYPE_MAX_BYTES});
    memcpy(head, &writer.size, LENGTH_BYTES);
    BUFFER_ITEMS(&reply->pieces, struct bytes)[0].size = LENGTH_BYTES + writer.size;
    return true;
}

const struct format safetensors_format = {
    .name = format_names[FORMAT_SAFETENSORS],
    .media_type = "application/x-safetensors",
    .states_dtype = true,
    .recognises = recognises,
    .decoder = &safetensors_decoder,
    .encoder = &(const struct encoder){.open = encode},
};
