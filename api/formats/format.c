#include "api/formats/format.h"

#include "api/job.h"

const struct format *const formats[MAX_FORMATS + 1] = {
    &json_format,
    &raw_format,
    &npy_format,
    &safetensors_format,
};

static struct writer add_header(struct reply *reply, const char *name)
{
    assert(reply->header_count < MAX_REPLY_HEADERS);
    struct reply_header *header = &reply->headers[reply->header_count++];
    header->name = name;
    return WRITER_ON(header->value);
}

void reply_bare_output(struct job *job)
{
    struct reply *reply = &job->reply;
    const struct member *output = &job->result.members[0];
    reply->pieces[reply->piece_count++] = member_bytes(output);
    struct writer value = add_header(reply, "Quantd-Dtype");
    write_text(&value, dtypes[output->dtype].name);
    if (output->shape->rank) {
        value = add_header(reply, "Quantd-Shape");
        write_dims(&value, output->shape);
    }
    for (const struct member *member = output; member < output + job->result.count; member++)
        if (member->header)
            print_values(add_header(reply, member->header).data, member, 0, 1)[-1] = '\0';
}
