/* The format's table row, and its writer. */
#include "api/formats/safetensors.h"

const char *const safetensors_dtypes[DTYPE_COUNT] = {
    [DTYPE_INT8] = "I8",     [DTYPE_UINT8] = "U8",      [DTYPE_INT16] = "I16",
    [DTYPE_UINT16] = "U16",  [DTYPE_INT32] = "I32",     [DTYPE_UINT32] = "U32",
    [DTYPE_INT64] = "I64",   [DTYPE_UINT64] = "U64",    [DTYPE_FLOAT16] = "F16",
    [DTYPE_FLOAT32] = "F32", [DTYPE_BFLOAT16] = "BF16", [DTYPE_FLOAT64] = "F64",
};

static bool recognises(struct bytes prefix)
{
    enum { LONGEST_HEADER = 100000000 }; /* the format's own limit */
    size_t length;
    if (prefix.size < LENGTH_BYTES + 2)
        return false;
    memcpy(&length, prefix.data, LENGTH_BYTES);
    return length >= 2 && length <= LONGEST_HEADER && prefix.data[LENGTH_BYTES] == '{' &&
           is_one_of(prefix.data[LENGTH_BYTES + 1], "\"} \t\r\n");
}

static void write_metadata(struct writer *writer, const struct result *result)
{
    const char *separator = "\"" PARAM_PREFIX;
    write_text(writer, "{\"" METADATA_KEY "\":{");
    for (const struct member *member = result->members; member < result->members + result->count;
         member++) {
        if (member->kind == MEMBER_TENSOR || member->kind == MEMBER_NULL)
            continue;
        write_text(writer, separator);
        write_text(writer, member->name);
        write_text(writer, "\":");
        write_attribute(writer, member, true);
        separator = ",\"" PARAM_PREFIX;
    }
    write_text(writer, "}");
}

static void write_entry(struct writer *writer, const struct member *tensor, size_t offset)
{
    write_text(writer, ",\"");
    write_text(writer, tensor->name);
    write_text(writer, "\":{\"dtype\":\"");
    write_text(writer, safetensors_dtypes[tensor->dtype]);
    write_text(writer, "\",\"shape\":[");
    write_dims(writer, tensor->shape);
    write_text(writer, "],\"data_offsets\":[");
    write_integer(writer, (int64_t)offset);
    write_text(writer, ",");
    write_integer(writer, (int64_t)(offset + member_bytes(tensor).size));
    write_text(writer, "]}");
}

static bool encode(struct job *job)
{
    enum { CAPACITY = ATTRIBUTE_BYTES + 2048 }; /* only `name` is long */
    const struct result *result = &job->result;
    struct reply *reply = &job->reply;
    char *head = buffer_extend(job->account, &job->encoder_state, LENGTH_BYTES + CAPACITY);
    if (!head)
        return false;
    struct writer writer = writer_on(head + LENGTH_BYTES, CAPACITY);
    write_metadata(&writer, result);

    /* `output` goes last: the wider types stay aligned, and dequantize can convert as it reads. */
    size_t offset = 0;
    reply->piece_count = 1;
    for (size_t i = 1; i <= result->count; i++) {
        const struct member *member = &result->members[i % result->count];
        if (member->kind != MEMBER_TENSOR)
            continue;
        write_entry(&writer, member, offset);
        reply->pieces[reply->piece_count++] = member_bytes(member);
        offset += member_bytes(member).size;
    }
    write_text(&writer, "}");
    write_bytes(&writer, (struct bytes){"       ", -writer.size % DTYPE_MAX_BYTES});
    memcpy(head, &writer.size, LENGTH_BYTES);
    reply->pieces[0] = (struct bytes){head, LENGTH_BYTES + writer.size};
    return true;
}

const struct format safetensors_format = {
    .name = "safetensors",
    .media_type = "application/x-safetensors",
    .recognises = recognises,
    .decoder = &safetensors_decoder,
    .encoder = &(const struct encoder){.open = encode},
};
