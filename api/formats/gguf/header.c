#include "api/formats/gguf/header.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/formats/gguf/types.h"

enum { PREAMBLE_BYTES = 24, DEFAULT_ALIGNMENT = 32, PIECE_BYTES = 64 << 10 };

/* Reads one item of the header, which may not all have come yet. */
struct item_reader {
    struct bytes rest;
    bool is_short;
    struct error *error;
};

static uint64_t next_number(struct item_reader *item, size_t size)
{
    item->is_short |= item->rest.size < size;
    return item->is_short ? 0 : take_number(&item->rest, size);
}

static struct bytes next_values(struct item_reader *item, uint64_t count, size_t width)
{
    if (count > MAX_GGUF_HEADER / width) {
        error_set(item->error, MALFORMED_BODY, NULL,
                  "the GGUF header is damaged: it has a length of %" PRIu64
                  ", and may have %d bytes in all",
                  count, MAX_GGUF_HEADER);
        item->is_short = true;
    }
    item->is_short |= item->rest.size < count * width;
    return item->is_short ? bytes_of("") : bytes_take(&item->rest, count * width);
}

static struct bytes next_string(struct item_reader *item)
{
    uint64_t length = next_number(item, sizeof(uint64_t));
    return next_values(item, length, 1);
}

static void check_preamble(struct gguf_header *header, struct item_reader *item)
{
    struct bytes magic = next_values(item, strlen(GGUF_MAGIC), 1);
    uint64_t version = next_number(item, sizeof(uint32_t));
    header->tensors_left = header->tensor_count = next_number(item, sizeof(uint64_t));
    header->keys_left = header->key_count = next_number(item, sizeof(uint64_t));
    if (item->is_short)
        return;
    if (!starts_as_gguf(magic))
        error_set(item->error, MALFORMED_BODY, NULL, "this is no GGUF file");
    else if (version && !(version & 0xffff))
        error_set(item->error, MALFORMED_BODY, NULL,
                  "this GGUF file is big-endian; turn it with llama.cpp's gguf_convert_endian.py "
                  "FILE little");
    else if (version != 2 && version != 3)
        error_set(item->error, MALFORMED_BODY, NULL,
                  "this GGUF file has version %" PRIu64 ", and quantd reads 2 and 3", version);
    else if (header->tensor_count > MAX_GGUF_TENSORS || header->key_count > MAX_GGUF_KEYS)
        error_set(item->error, MALFORMED_BODY, NULL,
                  "the GGUF header lists %zu tensors and %zu keys, and the limits are %d and %d",
                  header->tensor_count, header->key_count, MAX_GGUF_TENSORS, MAX_GGUF_KEYS);
}

/* Leaves an array's strings to be checked one by one, as a vocabulary is megabytes of them. */
static void check_key(struct gguf_header *header, struct item_reader *item)
{
    struct bytes name = next_string(item);
    uint64_t type = next_number(item, sizeof(uint32_t)), count = 1;
    if (type == GGUF_ARRAY) {
        type = next_number(item, sizeof(uint32_t));
        count = next_number(item, sizeof(uint64_t));
    }
    if (item->is_short)
        return;
    if (type == GGUF_ARRAY)
        error_set(
            item->error, MALFORMED_BODY, NULL,
            "the GGUF key %s has arrays within an array, which llama.cpp does not read either",
            quoted(name).text);
    else if (type >= GGUF_VALUE_TYPES || !name.size)
        error_set(item->error, MALFORMED_BODY, NULL,
                  "the GGUF header is damaged: key %s has the type %" PRIu64, quoted(name).text,
                  type);
    else if (type != GGUF_STRING)
        next_values(item, count, gguf_value_bytes[type]);
    else if (count > MAX_GGUF_HEADER / sizeof(uint64_t))
        next_values(item, count, sizeof(uint64_t)); /* which refuses it */
    if (item->is_short)
        return;
    header->keys_left--;
    header->strings_left = type == GGUF_STRING ? count : 0;
}

struct listed_tensor {
    struct bytes name, dims;
    uint64_t type, offset;
};

static struct listed_tensor next_tensor(struct item_reader *item)
{
    struct listed_tensor tensor = {.name = next_string(item)};
    uint64_t rank = next_number(item, sizeof(uint32_t));
    if (rank > MAX_GGUF_RANK || tensor.name.size > MAX_GGUF_NAME) {
        error_set(item->error, MALFORMED_BODY, NULL,
                  "the GGUF header is damaged: tensor %s has %" PRIu64
                  " dimensions and a name of %zu bytes, and the limits are %d and %d",
                  quoted(tensor.name).text, rank, tensor.name.size, MAX_GGUF_RANK, MAX_GGUF_NAME);
        item->is_short = true;
    }
    tensor.dims = next_values(item, rank, sizeof(uint64_t));
    tensor.type = next_number(item, sizeof(uint32_t));
    tensor.offset = next_number(item, sizeof(uint64_t));
    return tensor;
}

static bool has_items_left(const struct gguf_header *header)
{
    return !header->checked || header->strings_left || header->keys_left || header->tensors_left;
}

/* False if the item is not whole yet, or is bad. */
static bool check_next_item(struct gguf_header *header, struct error *error)
{
    struct item_reader item = {buffer_bytes(&header->text), .error = error};
    bytes_take(&item.rest, header->checked);
    bool is_before_tensors = !header->checked || header->strings_left || header->keys_left;
    if (!header->checked) {
        check_preamble(header, &item);
    } else if (header->strings_left) {
        next_string(&item);
        header->strings_left -= !item.is_short;
    } else if (header->keys_left) {
        check_key(header, &item);
    } else {
        next_tensor(&item);
        header->tensors_left -= !item.is_short;
    }
    if (item.is_short || error->code)
        return false;
    header->checked = header->text.size - item.rest.size;
    if (is_before_tensors)
        header->keys_end = header->checked;
    return true;
}

static int by_name(const void *a, const void *b)
{
    return compare_bytes(*(const struct bytes *)a, *(const struct bytes *)b);
}

static bool check_keys_differ(struct account *account, const struct gguf_header *header)
{
    struct buffer storage = {0};
    struct bytes keys = header->index.gguf_keys;
    struct bytes *names = buffer_extend(account, &storage, header->key_count * sizeof *names);
    if (!names)
        return false;
    for (size_t i = 0; i < header->key_count; i++)
        names[i] = gguf_take_key(&keys).name;
    qsort(names, header->key_count, sizeof *names, by_name);
    for (size_t i = 1; i < header->key_count; i++)
        if (same_bytes(names[i - 1], names[i]))
            error_set(account->error, MALFORMED_BODY, NULL, "the GGUF header has the key %s twice",
                      quoted(names[i]).text);
    buffer_free(account, &storage);
    return !account->error->code;
}

/* An entry's dimensions and name. */
struct label {
    size_t dims[MAX_GGUF_RANK];
    char name[MAX_GGUF_NAME + 1];
};

static bool make_entry(struct listed_tensor tensor, size_t alignment, struct label *label,
                       struct entry *entry, struct error *error)
{
    const struct gguf_type *type = gguf_type_with_id(tensor.type);
    if (!type)
        return fail(error, MALFORMED_BODY,
                    "tensor %s has the GGUF type %" PRIu64
                    ", so it is quantized already in a way that quantd does not read; start from "
                    "the model in F32, F16 or BF16",
                    quoted(tensor.name).text, tensor.type);
    size_t rank = tensor.dims.size / sizeof(uint64_t);
    for (size_t d = rank; d--;) /* GGUF has the columns first */
        label->dims[d] = take_number(&tensor.dims, sizeof(uint64_t));
    struct shape shape = {0};
    bool is_sound = is_utf8(tensor.name) && !memchr(tensor.name.data, 0, tensor.name.size) &&
                    tensor.offset % alignment == 0 && tensor.offset <= MAX_VALUES;
    for (size_t d = 0; d < rank; d++)
        is_sound = is_sound && label->dims[d] != UNKNOWN_DIM && shape_add(&shape, label->dims[d]);
    bool is_quantized = type->dtype == DTYPE_COUNT;
    if (!is_sound || (is_quantized && shape_width(&shape) % codec_of_type(type)->block_values))
        return fail(
            error, MALFORMED_BODY,
            "the GGUF header is damaged: tensor %s has a name, a shape or an offset that cannot be",
            quoted(tensor.name).text);
    size_t count = shape_count(&shape, 0);
    size_t bytes =
        is_quantized ? count / codec_of_type(type)->block_values * codec_of_type(type)->block_bytes
                     : dtype_bytes(type->dtype, count);
    memcpy(label->name, tensor.name.data, tensor.name.size);
    *entry = (struct entry){label->name,
                            type->base.name,
                            type->dtype,
                            label->dims,
                            rank,
                            tensor.offset,
                            .end = tensor.offset + bytes};
    return true;
}

static int by_place(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    if (x->begin != y->begin)
        return x->begin < y->begin ? -1 : 1;
    if (x->end != y->end)
        return x->end < y->end ? -1 : 1;
    return strcmp(x->name, y->name);
}

static bool list_entries(struct account *account, struct gguf_header *header)
{
    size_t count = header->tensor_count;
    struct entry *entries = buffer_extend_zeroed(
        account, &header->entries, count * (sizeof(struct entry) + sizeof(struct label)));
    if (!entries)
        return false;
    struct label *labels = (struct label *)(entries + count);
    struct item_reader item = {
        {header->text.data + header->keys_end, header->checked - header->keys_end},
        .error = account->error};
    for (size_t i = 0; i < count; i++)
        if (!make_entry(next_tensor(&item), header->alignment, &labels[i], &entries[i],
                        account->error))
            return false;
    qsort(entries, count, sizeof *entries, by_place);
    for (size_t i = 0; i < count; i++) {
        /* llama.cpp wants no gaps. The rule also keeps a result from growing far beyond its source.
         */
        if (entries[i].begin !=
            divide_up(header->data_bytes, header->alignment) * header->alignment)
            return fail(
                account->error, MALFORMED_BODY,
                "the GGUF header is damaged: tensor %s does not start where the one before it ends",
                quoted(bytes_of(entries[i].name)).text);
        header->data_bytes = entries[i].end;
    }
    header->index.entries = entries;
    header->index.count = count;
    return true;
}

size_t gguf_alignment(struct bytes keys)
{
    struct gguf_key key = gguf_find(keys, bytes_of("general."), "alignment");
    return key.whole.size ? gguf_integer(key, 0) : DEFAULT_ALIGNMENT;
}

static bool finish_index(struct account *account, struct gguf_header *header)
{
    header->index.gguf_keys =
        (struct bytes){header->text.data + PREAMBLE_BYTES, header->keys_end - PREAMBLE_BYTES};
    size_t alignment = header->alignment = gguf_alignment(header->index.gguf_keys);
    if (!alignment || alignment & (alignment - 1) || alignment > MAX_GGUF_ALIGNMENT)
        return fail(account->error, MALFORMED_BODY,
                    "general.alignment is %zu, and must be a power of two up to %d", alignment,
                    MAX_GGUF_ALIGNMENT);
    header->data_start = divide_up(header->checked, alignment) * alignment;
    return check_keys_differ(account, header) && list_entries(account, header);
}

/* Takes bytes until the list of tensors is whole, and none after it. */
static bool read_items(struct account *account, struct gguf_header *header, struct bytes *bytes)
{
    while (bytes->size) {
        struct bytes piece = {bytes->data, min_size(bytes->size, PIECE_BYTES)};
        size_t before = header->text.size;
        if (!buffer_append(account, &header->text, piece))
            return false;
        while (has_items_left(header))
            if (!check_next_item(header, account->error))
                break;
        if (!has_items_left(header))
            header->text.size = header->checked;
        if (header->text.size > MAX_GGUF_HEADER)
            return fail(account->error, MALFORMED_BODY,
                        "the GGUF header is over the limit of %d bytes", MAX_GGUF_HEADER);
        if (account->error->code)
            return false;
        bytes_take(bytes, header->text.size - before);
        if (!has_items_left(header))
            return finish_index(account, header);
    }
    return true;
}

bool gguf_read_header(struct account *account, struct gguf_header *header, struct bytes *bytes)
{
    if (has_items_left(header) && !read_items(account, header, bytes))
        return false;
    if (has_items_left(header))
        return true;
    header->checked += bytes_take(bytes, header->data_start - header->checked).size;
    /* A file of no tensors, such as a vocabulary, may lack the padding. */
    header->is_whole = header->checked == header->data_start || !header->tensor_count;
    return true;
}
