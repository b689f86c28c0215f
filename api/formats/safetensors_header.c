#include "api/formats/safetensors_header.h"

#include <math.h>
#include <stdlib.h>

#include "api/base/decimal.h"
#include "api/base/json_tree.h"
#include "api/base/json_walk.h"

static const char *const safetensors_dtypes[DTYPE_COUNT] = {
    [DTYPE_E4M3] = "F8_E4M3", [DTYPE_E5M2] = "F8_E5M2",  [DTYPE_E2M1] = "F4",
    [DTYPE_INT8] = "I8",      [DTYPE_UINT8] = "U8",      [DTYPE_INT16] = "I16",
    [DTYPE_UINT16] = "U16",   [DTYPE_INT32] = "I32",     [DTYPE_UINT32] = "U32",
    [DTYPE_INT64] = "I64",    [DTYPE_UINT64] = "U64",    [DTYPE_FLOAT16] = "F16",
    [DTYPE_FLOAT32] = "F32",  [DTYPE_BFLOAT16] = "BF16", [DTYPE_FLOAT64] = "F64",
};

/* Takes the next size from the inside of a JSON list. */
static bool take_size(struct bytes *list, size_t *size)
{
    struct bytes text = bytes_trim(bytes_split(list, ','));
    double value;
    bool is_size =
        text.size &&
        parse_double(text.data, text.data + text.size, &value) == text.data + text.size &&
        value >= 0 && value <= (double)MAX_VALUES && value == rint(value);
    *size = is_size ? (size_t)value : 0;
    return is_size;
}

/*
 * The buffers of text and dimensions move as they grow, so nothing points into them until
 * link_storage(). Until then a pointer only says, by being null or not, whether there is anything.
 */
static const size_t dims_to_come;
static const char text_to_come[] = "";

static bool keep_text(struct account *account, struct buffer *storage, struct bytes text)
{
    if (!buffer_append(account, storage, text))
        return false;
    return buffer_extend_zeroed(account, storage, 1);
}

static const char *next_text(const char **storage)
{
    const char *text = *storage;
    *storage += strlen(text) + 1;
    return text;
}

static void link_storage(struct safetensors_header *header)
{
    const size_t *dims = BUFFER_ITEMS(&header->dims, size_t);
    const char *text = header->entry_text.data;
    for (size_t i = 0; i < header->index.count; i++) {
        struct entry *entry = &header->index.entries[i];
        entry->name = next_text(&text);
        entry->type_name = next_text(&text);
        entry->dims = entry->dims ? dims : NULL;
        dims += entry->rank;
    }
    text = header->metadata_text.data;
    for (size_t i = 0; i < header->index.metadata_count; i++) {
        struct metadata *item = &BUFFER_ITEMS(&header->metadata, struct metadata)[i];
        item->key = next_text(&text);
        item->value = item->value ? next_text(&text) : NULL;
    }
}

static bool read_metadata_item(void *context, struct bytes key, struct bytes value)
{
    struct safetensors_header *header = context;
    struct account *account = header->members.account;
    struct metadata *item = BUFFER_ADD(account, &header->metadata, struct metadata);
    if (!item || !keep_text(account, &header->metadata_text, key))
        return false;
    if (value.data[0] != '"')
        return true;
    item->value = text_to_come;
    if (!json_unquote(account, &header->arena, value, header->members.what, &value))
        return false;
    return keep_text(account, &header->metadata_text, value);
}

static bool read_metadata(struct safetensors_header *header, struct bytes text)
{
    struct account *account = header->members.account;
    if (bytes_is(text, "null"))
        return true;
    if (text.data[0] != '{')
        return fail(account->error, MALFORMED_BODY, METADATA_KEY " must be an object of strings");
    return json_each_member(account, text, header->members.what, read_metadata_item, header);
}

/* A bad shape is not refused here, as it does no harm in a tensor that nobody wants. */
static bool read_shape(struct safetensors_header *header, struct bytes list, struct entry *entry)
{
    struct shape shape;
    shape.rank = 0;
    size_t dim;
    while (list.size)
        if (!take_size(&list, &dim) || !shape_add(&shape, dim))
            return true;
    entry->rank = shape.rank;
    entry->dims = &dims_to_come;
    return buffer_append(header->members.account, &header->dims,
                         (struct bytes){(const char *)shape.dims, shape.rank * sizeof dim});
}

static enum dtype dtype_named(struct bytes name)
{
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (safetensors_dtypes[dtype] && same_bytes(name, bytes_of(safetensors_dtypes[dtype])))
            return dtype;
    return DTYPE_COUNT;
}

/* A tensor's members as JSON text, the lists without their brackets. One that is absent has no
 * data. */
struct fields {
    struct bytes dtype, shape, offsets;
};

/* A tree for each tensor would take a tenth of the time of a request with many small ones. */
static struct fields fields_of(struct bytes object, struct error *error)
{
    struct fields fields = {0};
    if (object.data[0] != '{')
        return fields;
    struct json_walk walk = json_walk(object, error);
    for (struct json_item item; json_walk_next(&walk, &item);) {
        if (item.value.data[0] == '"' && same_bytes(item.key, bytes_of("dtype")))
            fields.dtype = item.value;
        if (item.value.data[0] != '[')
            continue;
        struct bytes inside = bytes_trim((struct bytes){item.value.data + 1, item.value.size - 2});
        if (same_bytes(item.key, bytes_of("shape")))
            fields.shape = inside;
        if (same_bytes(item.key, bytes_of("data_offsets")))
            fields.offsets = inside;
    }
    return fields;
}

static bool read_offsets(struct bytes list, struct entry *entry)
{
    return list.data && take_size(&list, &entry->begin) && take_size(&list, &entry->end) &&
           !list.size && entry->begin <= entry->end;
}

static bool read_member(void *context, struct bytes name, struct bytes text)
{
    struct safetensors_header *header = context;
    struct account *account = header->members.account;
    if (same_bytes(name, bytes_of(METADATA_KEY)))
        return read_metadata(header, text);
    struct entry *entry = BUFFER_ADD(account, &header->entries, struct entry);
    if (!entry)
        return false;
    struct fields fields = fields_of(text, account->error);
    struct bytes type_name;
    if (!fields.dtype.data || !fields.shape.data || !read_offsets(fields.offsets, entry))
        return fail(account->error, MALFORMED_BODY,
                    "tensor %s needs a dtype, a shape and two ascending data_offsets",
                    quoted(name).text);
    if (!json_unquote(account, &header->arena, fields.dtype, header->members.what, &type_name))
        return false;
    entry->dtype = dtype_named(type_name);
    return keep_text(account, &header->entry_text, name) &&
           keep_text(account, &header->entry_text, type_name) &&
           read_shape(header, fields.shape, entry);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static int by_offset(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    if (x->begin != y->begin)
        return x->begin < y->begin ? -1 : 1;
    return (x->end > y->end) - (x->end < y->end);
}

/* Leaves the entries sorted by offset. */
static bool check_entries(struct error *error, struct entry *entries, size_t count,
                          size_t *data_bytes)
{
    qsort(entries, count, sizeof *entries, by_name);
    for (size_t i = 1; i < count; i++)
        if (!by_name(&entries[i - 1], &entries[i]))
            return fail(error, MALFORMED_BODY, "two tensors are named %s",
                        quoted(bytes_of(entries[i].name)).text);
    qsort(entries, count, sizeof *entries, by_offset);
    for (size_t i = 0; i < count; i++) {
        if (entries[i].begin != *data_bytes)
            return fail(
                error, MALFORMED_BODY,
                "tensor %s starts at offset %zu, not %zu; tensors may not overlap or leave gaps",
                quoted(bytes_of(entries[i].name)).text, entries[i].begin, *data_bytes);
        *data_bytes = entries[i].end;
    }
    return true;
}

static bool check_length(size_t length, struct error *error)
{
    if (length > UINT32_MAX)
        return fail(error, MALFORMED_BODY,
                    "it does not start like a safetensors file; a pickled checkpoint (.pt, "
                    ".bin) must be saved as safetensors first");
    if (length > MAX_SAFETENSORS_HEADER)
        return fail(error, TOO_LARGE,
                    "the safetensors header has %zu bytes; the format's limit is %d, so put fewer "
                    "tensors in each shard",
                    length, MAX_SAFETENSORS_HEADER);
    return true;
}

static bool end_header(struct account *account, struct safetensors_header *header)
{
    buffer_free(account, &header->arena);
    /* qsort() allocates two pointers an entry behind the budget's back, so we pay for as many. */
    size_t count = BUFFER_COUNT(&header->entries, struct entry);
    if (!json_members_end(&header->members))
        return false;
    if (!buffer_reserve(account, &header->dims, 0))
        return false;
    if (!buffer_reserve(account, &header->metadata, 0))
        return false;
    if (!buffer_reserve(account, &header->entries,
                        header->entries.size + count * 2 * sizeof(void *)))
        return false;
    header->index =
        (struct index){BUFFER_ITEMS(&header->entries, struct entry), count,
                       BUFFER_ITEMS(&header->metadata, struct metadata),
                       .metadata_count = BUFFER_COUNT(&header->metadata, struct metadata)};
    link_storage(header);
    header->is_whole = true;
    header->data_start = header->received;
    return check_entries(account->error, header->index.entries, count, &header->data_bytes);
}

bool safetensors_read_header(struct account *account, struct safetensors_header *header,
                             struct bytes *bytes)
{
    if (header->received < LENGTH_BYTES) {
        struct bytes part = bytes_take(bytes, LENGTH_BYTES - header->received);
        memcpy((char *)&header->length + header->received, part.data, part.size);
        header->received += part.size;
        if (header->received < LENGTH_BYTES)
            return true;
        if (!check_length(header->length, account->error))
            return false;
        header->members = (struct json_members){account, "the safetensors header", read_member,
                                                .context = header};
    }
    struct bytes json = bytes_take(bytes, LENGTH_BYTES + header->length - header->received);
    header->received += json.size;
    if (!json_members_feed(&header->members, json))
        return false;
    if (header->received < LENGTH_BYTES + header->length)
        return true;
    return end_header(account, header);
}

void safetensors_drop_text(struct account *account, struct safetensors_header *header)
{
    buffer_free(account, &header->entry_text);
    buffer_free(account, &header->metadata_text);
    buffer_free(account, &header->metadata);
    header->index = (struct index){header->index.entries, .count = header->index.count};
    for (size_t i = 0; i < header->index.count; i++)
        header->index.entries[i].name = header->index.entries[i].type_name = NULL;
}

/* Makes room for some text and two strings, and gives a writer at the buffer's end. */
static bool open_writer(struct account *account, struct buffer *out, struct bytes first,
                        struct bytes second, struct writer *writer)
{
    size_t room = JSON_STRING_BYTES(first.size + second.size) + SHAPE_TEXT_BYTES + 128;
    if (!buffer_reserve(account, out, out->size + room))
        return false;
    *writer = (struct writer){out->data, out->size, out->size + room};
    return true;
}

static void write_entry(struct account *account, const struct entry *entry, struct buffer *out)
{
    struct bytes name = bytes_of(entry->name),
                 type = bytes_of(entry->type_name ? entry->type_name
                                                  : safetensors_dtypes[entry->dtype]);
    struct writer writer;
    if (!open_writer(account, out, name, type, &writer))
        return;
    write_text(&writer, ",");
    write_json_string(&writer, name);
    write_text(&writer, ":{\"dtype\":");
    write_json_string(&writer, type);
    write_text(&writer, ",\"shape\":[");
    for (size_t d = 0; d < entry->rank; d++) {
        write_text(&writer, d ? "," : "");
        write_integer(&writer, (int64_t)entry->dims[d]);
    }
    write_text(&writer, "],\"data_offsets\":[");
    write_integer(&writer, (int64_t)entry->begin);
    write_text(&writer, ",");
    write_integer(&writer, (int64_t)entry->end);
    write_text(&writer, "]}");
    out->size = writer.size;
}

bool safetensors_write_header(struct account *account, struct index index, struct buffer *out)
{
    assert(!out->size);
    buffer_printf(account, out, "%*s{\"" METADATA_KEY "\":{", LENGTH_BYTES, "");
    for (size_t i = 0; i < index.metadata_count; i++) {
        struct bytes key = bytes_of(index.metadata[i].key),
                     value = bytes_of(index.metadata[i].value);
        struct writer writer;
        if (!open_writer(account, out, key, value, &writer))
            return false;
        write_text(&writer, i ? "," : "");
        write_json_string(&writer, key);
        write_text(&writer, ":");
        write_json_string(&writer, value);
        out->size = writer.size;
    }
    buffer_append(account, out, bytes_of("}"));
    for (size_t i = 0; i < index.count; i++)
        write_entry(account, &index.entries[i], out);
    buffer_printf(account, out, "}%*s", (int)(-(out->size + 1) % DTYPE_MAX_BYTES), "");
    if (account->error->code)
        return false;
    size_t length = out->size - LENGTH_BYTES;
    if (length > MAX_SAFETENSORS_HEADER)
        return fail(account->error, TOO_LARGE,
                    "the result's header would have %zu bytes, and no reader takes over %d; put "
                    "fewer tensors in each shard",
                    length, MAX_SAFETENSORS_HEADER);
    memcpy(out->data, &length, LENGTH_BYTES);
    return true;
}
