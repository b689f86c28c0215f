#include "api/formats/file_builder.h"

#include "api/formats/safetensors_header.h"

/* The buffers move as they grow, so a tensor has its name and dimensions by their offsets. */
struct listed_tensor {
    size_t name, dims, rank, alignment, size;
    enum dtype dtype; /* DTYPE_COUNT if the type's name follows the tensor's */
};

static void add_string(struct account *account, struct buffer *to, struct bytes front,
                       struct bytes back)
{
    char *out = buffer_extend(account, to, front.size + back.size + 1);
    if (out)
        *(char *)mempcpy(mempcpy(out, front.data, front.size), back.data, back.size) = '\0';
}

void builder_add_metadata(struct file_builder *self, const char *prefix, struct bytes key,
                          struct bytes value)
{
    add_string(self->account, &self->metadata_text, bytes_of(prefix), key);
    add_string(self->account, &self->metadata_text, value, bytes_of(""));
    self->metadata_count++;
}

/* It goes by the sizes, since a tensor that is copied may have a type that we do not know. */
static size_t alignment_of(const struct entry *entry)
{
    size_t size = entry->end - entry->begin, count = 1, alignment = 0;
    for (size_t d = 0; d < entry->rank; d++)
        count *= entry->dims[d];
    for (size_t width = DTYPE_MAX_BYTES; width > 1 && (size % width || size < width * count);
         width /= 2)
        alignment++;
    return alignment;
}

void builder_add_tensor(struct file_builder *self, const struct entry *entry, const char *part)
{
    struct account *account = self->account;
    struct listed_tensor listed = {
        self->names.size,    BUFFER_COUNT(&self->dims, size_t), entry->rank,
        alignment_of(entry), entry->end - entry->begin,         entry->dtype};
    buffer_append(account, &self->listed, (struct bytes){(const char *)&listed, sizeof listed});
    buffer_append(account, &self->dims,
                  (struct bytes){(const char *)entry->dims, entry->rank * sizeof(size_t)});
    buffer_append(account, &self->names, bytes_of(entry->name));
    add_string(account, &self->names, bytes_of(part ? "." : ""), bytes_of(part));
    if (entry->dtype == DTYPE_COUNT)
        add_string(account, &self->names, bytes_of(entry->type_name), bytes_of(""));
}

void builder_add_bytes(struct file_builder *self, struct bytes bytes)
{
    if (self->account->error->code)
        return;
    const struct listed_tensor *last =
        (const struct listed_tensor *)(self->listed.data + self->listed.size) - 1;
    buffer_append(self->account, &self->data[last->alignment], bytes);
}

static const char *after(const char *string)
{
    return string + strlen(string) + 1;
}

static void fill_index(const struct file_builder *self, struct entry *entries,
                       struct metadata *metadata)
{
    size_t offsets[ALIGNMENTS] = {0};
    for (size_t i = 1; i < ALIGNMENTS; i++)
        offsets[i] = offsets[i - 1] + self->data[i - 1].size;
    for (size_t i = 0; i < BUFFER_COUNT(&self->listed, struct listed_tensor); i++) {
        const struct listed_tensor *listed = &BUFFER_ITEMS(&self->listed, struct listed_tensor)[i];
        const char *name = self->names.data + listed->name;
        size_t begin = offsets[listed->alignment];
        offsets[listed->alignment] += listed->size;
        entries[i] = (struct entry){name,
                                    listed->dtype == DTYPE_COUNT ? after(name) : NULL,
                                    listed->dtype,
                                    BUFFER_ITEMS(&self->dims, size_t) + listed->dims,
                                    listed->rank,
                                    begin,
                                    .end = begin + listed->size};
    }
    const char *text = self->metadata_text.data;
    for (size_t i = 0; i < self->metadata_count; i++) {
        metadata[i] = (struct metadata){text, after(text)};
        text = after(metadata[i].value);
    }
}

const struct file *builder_finish(struct file_builder *self)
{
    struct account *account = self->account;
    struct buffer scratch = {0};
    size_t count = BUFFER_COUNT(&self->listed, struct listed_tensor);
    struct entry *entries =
        buffer_extend(account, &scratch,
                      count * sizeof *entries + self->metadata_count * sizeof(struct metadata));
    if (entries && !account->error->code) {
        struct metadata *metadata = (struct metadata *)(entries + count);
        fill_index(self, entries, metadata);
        safetensors_write_header(
            account,
            (struct index){entries, count, metadata, .metadata_count = self->metadata_count},
            &self->header);
    }
    struct buffer *const spent[] = {&scratch,     &self->listed,        &self->dims,
                                    &self->names, &self->metadata_text, NULL};
    for (size_t i = 0; spent[i]; i++)
        buffer_free(account, spent[i]);
    self->pieces[0] = buffer_bytes(&self->header);
    for (size_t i = 0; i < ALIGNMENTS; i++)
        self->pieces[1 + i] = buffer_bytes(&self->data[i]);
    self->file = (struct file){self->pieces, COUNT_OF(self->pieces)};
    return account->error->code ? NULL : &self->file;
}
