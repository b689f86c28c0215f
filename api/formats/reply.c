#include "api/formats/reply.h"

#include "api/formats/member_text.h"

bool reply_add_piece(struct reply *reply, struct bytes piece)
{
    reply->size += piece.size;
    return buffer_append(reply->account, &reply->pieces,
                         (struct bytes){(char *)&piece, sizeof piece});
}

static bool add_header(struct reply *reply, const struct member *member)
{
    struct reply_header *header = BUFFER_ADD(reply->account, &reply->headers, struct reply_header);
    if (!header)
        return false;
    header->name = member->header;
    struct writer value = WRITER_ON(header->value);
    if (member->kind == MEMBER_TENSOR)
        print_values(value.data, member, 0, 1)[-1] = '\0'; /* in place of the comma */
    else
        write_spelling(&value, member);
    return true;
}

bool reply_add_bare_headers(struct reply *reply, const struct result *result)
{
    const struct member *output = result_begin(result);
    struct binary_tensor binary = member_as_binary(output);
    struct member dtype = {
        .kind = MEMBER_TEXT, .header = "Quantd-Dtype", .text = bytes_of(dtypes[binary.dtype].name)};
    struct member shape = {.kind = MEMBER_SHAPE, .header = "Quantd-Shape", .shape = &binary.shape};
    if (!add_header(reply, &dtype))
        return false;
    if (binary.shape.rank && !add_header(reply, &shape))
        return false;
    for (const struct member *member = output; member < result_end(result); member++)
        if (member->header && !is_null(member) && !add_header(reply, member))
            return false;
    return true;
}

bool reply_add_bare_output(struct reply *reply, const struct result *result)
{
    if (!reply_add_piece(reply, member_bytes(result_begin(result))))
        return false;
    return reply_add_bare_headers(reply, result);
}

bool reply_add_file(struct reply *reply, const struct result *result)
{
    const struct file *file = result_begin(result)->file;
    for (size_t i = 0; i < file->count; i++)
        if (!reply_add_piece(reply, file->pieces[i]))
            return false;
    return true;
}
