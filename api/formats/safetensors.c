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
    if (bytes_is(key, "\"" METADATA_KEY "\""))
        return true;
    if (!bytes_drop_token(&text, "{"))
        return false;
    return bytes_drop_token(&text, "\"dtype\"") || bytes_drop_token(&text, "\"shape\"") ||
           bytes_drop_token(&text, "\"data_offsets\"");
}

static enum likeness recognises(struct bytes prefix)
{
    size_t length;
    if (prefix.size < LENGTH_BYTES + 2)
        return UNLIKE;
    memcpy(&length, bytes_take(&prefix, LENGTH_BYTES).data, LENGTH_BYTES);
    if (length < 2 || length > MAX_SAFETENSORS_HEADER || prefix.data[0] != '{' ||
        !is_one_of(prefix.data[1], "\"} \t\r\n"))
        return UNLIKE;
    struct bytes header = bytes_take(&prefix, length);
    bytes_take(&header, 1);
    return continues_as_header(header) ? HAS_ITS_HEADER : STARTS_ALIKE;
}

/* `data` has that of each entry. */
static bool encode_tensors(struct reply *reply, struct index index, const void *const *data)
{
    if (!safetensors_write_header(reply->account, index, &reply->state))
        return false;
    if (!reply_add_piece(reply, buffer_bytes(&reply->state)))
        return false;
    for (size_t i = 0; i < index.count; i++) {
        const struct entry *entry = &index.entries[i];
        if (!reply_add_piece(reply, (struct bytes){data[i], entry->end - entry->begin}))
            return false;
    }
    return true;
}

/* What one member needs while it is an entry or an item of metadata. */
struct slot {
    struct binary_tensor binary;
    char key[48], value[MAX_TEXT_BYTES + 1];
};

static struct metadata as_metadata(const struct member *member, struct slot *slot)
{
    struct writer key = WRITER_ON(slot->key), value = WRITER_ON(slot->value);
    write_text(&key, METADATA_PREFIX);
    write_text(&key, member->name);
    write_spelling(&value, member);
    return (struct metadata){slot->key, slot->value};
}

static bool encode(struct reply *reply, const struct result *result)
{
    const struct member *members = result_begin(result);
    if (members->kind == MEMBER_FILE)
        return reply_add_file(reply, result);
    struct buffer scratch = {0};
    size_t count = (size_t)(result_end(result) - members), offset = 0;
    struct entry *entries = buffer_extend(reply->account, &scratch,
                                          count * (sizeof(struct entry) + sizeof(struct metadata) +
                                                   sizeof(void *) + sizeof(struct slot)));
    if (!entries)
        return false;
    struct metadata *metadata = (struct metadata *)(entries + count);
    const void **data = (const void **)(metadata + count);
    struct slot *slots = (struct slot *)(data + count);
    struct index index = {entries, .metadata = metadata};
    /* `output` goes last: the wider types stay aligned, and dequantize can convert as it reads. */
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &members[(i + 1) % count];
        if (member->kind == MEMBER_TENSOR) {
            const struct binary_tensor *binary = &slots[i].binary;
            slots[i].binary = member_as_binary(member);
            data[index.count] = member->data;
            entries[index.count] = (struct entry){member->name,
                                                  NULL,
                                                  binary->dtype,
                                                  binary->shape.dims,
                                                  binary->shape.rank,
                                                  offset,
                                                  .end = offset + member_bytes(member).size};
            offset = entries[index.count++].end;
        } else if (!is_null(member)) {
            metadata[index.metadata_count++] = as_metadata(member, &slots[i]);
        }
    }
    bool ok = encode_tensors(reply, index, data);
    buffer_free(reply->account, &scratch);
    return ok;
}

const struct format safetensors_format = {
    .name = format_names[FORMAT_SAFETENSORS],
    .media_type = "application/x-safetensors",
    .states_dtype = true,
    .recognises = recognises,
    .decoder = &safetensors_decoder,
    .encoder = &(const struct encoder){.open = encode},
};
