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
    bool ok = add_header(reply, &dtype) && (!binary.shape.rank || add_header(reply, &shape));
    for (const struct member *member = output; ok && member < result_end(result); member++)
        ok = !member->header || is_null(member) || add_header(reply, member);
    return ok;
}

bool reply_add_bare_output(struct reply *reply, const struct result *result)
{
    return reply_add_piece(reply, member_bytes(result_begin(result))) &&
           reply_add_bare_headers(reply, result);
}
