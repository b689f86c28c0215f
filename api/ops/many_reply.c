#include "api/ops/many_reply.h"

#include "api/formats/json/write.h"
#include "api/formats/member_text.h"

/* Appends a result as a JSON object, less its first `skipped` bytes and its line end. */
static bool append_json(struct many_reply *self, const struct result *result, size_t skipped)
{
    struct reply reply = {result->account, .kernels = self->task->engine->kernels};
    struct bytes piece = json_encoder.open(&reply, result)
                             ? *BUFFER_ITEMS(&reply.pieces, struct bytes)
                             : bytes_of("");
    bytes_take(&piece, skipped);
    while (piece.size && buffer_append(self->task->account, &self->text, piece))
        piece = json_encoder.next(&reply);
    buffer_free(result->account, &reply.pieces);
    buffer_free(result->account, &reply.state);
    if (result->account->error->code)
        return false;
    self->text.size--;
    return true;
}

static const char *json_opening(const struct many_reply *self)
{
    return self->operation->answers_json ? "{\"tensors\":{" : "{\"outputs\":{";
}

static bool add_to_json(struct many_reply *self, const char *name, const struct result *result)
{
    struct account *account = self->task->account;
    buffer_append(account, &self->text, bytes_of(self->text.size ? "," : json_opening(self)));
    buffer_append_json(account, &self->text, bytes_of(name));
    buffer_append(account, &self->text, bytes_of(":"));
    return append_json(self, result, 0);
}

static void add_member_to_file(struct many_reply *self, const char *name, const char *part,
                               const struct member *member)
{
    struct bytes bytes = member_bytes(member);
    struct entry entry = {
        name, NULL, member->dtype, member->shape->dims, member->shape->rank, .end = bytes.size};
    struct binary_tensor binary;
    if (is_low_bit(member->dtype)) {
        binary = member_as_binary(member);
        entry = (struct entry){
            name, NULL, binary.dtype, binary.shape.dims, binary.shape.rank, .end = bytes.size};
    }
    builder_add_tensor(&self->builder, &entry, part);
    builder_add_bytes(&self->builder, bytes);
}

/* A description has the tensor's parts, the type that was sent, and a lone reply's metadata. */
static void describe(struct many_reply *self, const struct named_tensor *tensor,
                     const struct result *result)
{
    char text[MOST_ATTRIBUTES * 64 + SHAPE_TEXT_BYTES];
    struct writer writer = WRITER_ON(text);
    write_text(&writer, "parts=");
    const char *comma = "";
    for (const struct member *member = result_begin(result) + 1; member < result_end(result);
         member++) {
        if (member->kind == MEMBER_TENSOR) {
            write_text(&writer, comma);
            write_text(&writer, member->name);
            comma = ",";
        }
    }
    write_text(&writer, " dtype=");
    write_text(&writer, dtypes[tensor->entry.dtype].name);
    for (const struct member *member = result_begin(result); member < result_end(result);
         member++) {
        if (member->kind != MEMBER_TENSOR && !is_null(member)) {
            write_text(&writer, " ");
            write_text(&writer, member->name);
            write_text(&writer, "=");
            write_spelling(&writer, member);
        }
    }
    builder_add_metadata(&self->builder, DESCRIPTION_PREFIX, bytes_of(tensor->entry.name),
                         (struct bytes){text, writer.size});
}

/* The codes go after their parts, so that dequantize can convert them as it reads. */
static bool add_to_file(struct many_reply *self, const struct named_tensor *tensor,
                        const struct result *result)
{
    struct error *error = self->task->account->error;
    const char *name = tensor->entry.name;
    for (const struct member *member = result_begin(result) + 1; member < result_end(result);
         member++) {
        if (member->kind != MEMBER_TENSOR)
            continue;
        const struct named_tensor *other =
            tensor->starts_another_name ? roster_find(self->roster, name, bytes_of(member->name))
                                        : NULL;
        if (other)
            return fail_on(error, INVALID_PARAMETER, "tensors",
                           "its %s would take the name of tensor %s; rename one of them",
                           member->name, quoted(bytes_of(other->entry.name)).text);
        add_member_to_file(self, name, member->name, member);
    }
    add_member_to_file(self, name, NULL, result_begin(result));
    if (!self->operation->reads_codes)
        describe(self, tensor, result);
    return !error->code;
}

bool many_reply_add(struct many_reply *self, const struct named_tensor *tensor,
                    const struct result *result)
{
    if (self->task->wants_text)
        return add_to_json(self, tensor->entry.name, result);
    return add_to_file(self, tensor, result);
}

bool many_reply_finish(struct many_reply *self)
{
    struct task *task = self->task;
    if (!task->wants_text) {
        const struct file *file = builder_finish(&self->builder);
        result_add(&task->result, (struct member){.kind = MEMBER_FILE, .file = file});
        return file;
    }
    buffer_printf(task->account, &self->text, "%s}", self->text.size ? "" : json_opening(self));
    if (self->operation->answers_json) {
        report_figures(&task->result, &task->figures);
        if (!buffer_append(task->account, &self->text, bytes_of(",")) ||
            task->account->error->code || !append_json(self, &task->result, strlen("{")))
            return false;
        task->result.members.size = 0;
    }
    buffer_append(task->account, &self->text,
                  bytes_of(self->operation->answers_json ? "\n" : "}\n"));
    result_add(&task->result,
               (struct member){.kind = MEMBER_DOCUMENT, .text = buffer_bytes(&self->text)});
    return true;
}
