#include "api/model/gguf/sentencepiece.h"

#include "api/base/file.h"
#include "engine/kernels/grid.h"

#define MODEL_FILE "tokenizer.model"

/* The numbers of fields, as sentencepiece_model.proto has them. */
enum { PIECE = 1, TRAINER = 2, NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { MODEL_TYPE = 3, BPE = 2, HAS_SPACE_AS_SUFFIX = 24 };
enum { CHARACTER_MAP = 2, ADDS_SPACE = 3, REMOVES_SPACES = 4, ESCAPES_SPACES = 5 };

/* A field of a message in Protocol Buffers. One that is damaged has the number 0. */
struct field {
    uint64_t number, value;
    struct bytes bytes;
};

static bool take_varint(struct bytes *message, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; message->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*bytes_take(message, 1).data;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

static struct field take_field(struct bytes *message)
{
    enum { VARINT = 0, FIXED_64 = 1, WITH_LENGTH = 2, FIXED_32 = 5 };
    uint64_t tag;
    struct field field = {.bytes = bytes_of("")};
    bool ok = take_varint(message, &tag);
    if (tag % 8 == FIXED_32 || tag % 8 == FIXED_64) {
        size_t size = tag % 8 == FIXED_32 ? 4 : 8;
        ok = ok && size <= message->size;
        field.value = ok ? take_number(message, size) : 0;
    } else {
        ok = ok && (tag % 8 == VARINT || tag % 8 == WITH_LENGTH) &&
             take_varint(message, &field.value);
    }
    if (tag % 8 == WITH_LENGTH) {
        field.bytes = bytes_take(message, field.value);
        ok = ok && field.bytes.size == field.value;
    }
    field.number = ok ? tag / 8 : 0;
    return field;
}

/* Its value is `absent` if the message lacks it. */
static struct field find_field(struct bytes message, uint64_t number, uint64_t absent)
{
    struct field found = {number, absent, bytes_of("")};
    for (struct field field; (field = take_field(&message)).number;)
        if (field.number == number)
            found = field;
    return found;
}

/* llama.cpp merges pieces by their scores, and changes nothing in a text but its spaces. */
static bool is_plain_bpe(struct bytes trainer, struct bytes normalizer)
{
    return find_field(trainer, MODEL_TYPE, 1).value == BPE &&
           !find_field(trainer, HAS_SPACE_AS_SUFFIX, false).value &&
           !find_field(normalizer, CHARACTER_MAP, 0).bytes.size &&
           !find_field(normalizer, REMOVES_SPACES, true).value &&
           find_field(normalizer, ESCAPES_SPACES, true).value;
}

static bool read_vocabulary(struct vocabulary *vocabulary, struct description *description,
                            struct bytes model)
{
    struct bytes trainer = find_field(model, TRAINER, 0).bytes,
                 normalizer = find_field(model, NORMALIZER, 0).bytes;
    if (!trainer.size || !normalizer.size)
        return refuse_folder(description,
                             "the folder has no " TOKENIZER_FILE ", and its " MODEL_FILE
                             " is cut off or is not SentencePiece's" BY_LLAMA_CPP);
    size_t id = 0;
    for (struct field field; (field = take_field(&model)).number;) {
        if (field.number != PIECE)
            continue;
        struct bytes text = find_field(field.bytes, PIECE_TEXT, 0).bytes;
        uint64_t type = find_field(field.bytes, PIECE_TYPE, NORMAL).value;
        if (!text.size || !is_utf8(text) || type < NORMAL || type > BYTE)
            return refuse_folder(
                description, "piece %zu of " MODEL_FILE " is damaged; fetch the file again", id);
        if (!vocabulary_set_token(vocabulary, description, (double)id++, text,
                                  (enum token_type)type))
            return false;
    }
    vocabulary->kind = is_plain_bpe(trainer, normalizer) ? SENTENCEPIECE_MODEL : OTHER_VOCABULARY;
    vocabulary->model_adds_space = find_field(normalizer, ADDS_SPACE, true).value;
    return true;
}

/* False if the vocabulary has other pieces. Only special tokens may have been renamed. */
static bool copy_scores(struct vocabulary *vocabulary, size_t size, struct bytes model)
{
    size_t id = 0;
    for (struct field field; id < size && (field = take_field(&model)).number == PIECE; id++) {
        if (find_field(field.bytes, PIECE_TYPE, NORMAL).value == NORMAL &&
            !same_bytes(find_field(field.bytes, PIECE_TEXT, 0).bytes,
                        vocabulary_text(vocabulary, id)))
            return false;
        token_with(vocabulary, id)->score =
            float_of((uint32_t)find_field(field.bytes, PIECE_SCORE, 0).value);
    }
    while (id < size && token_with(vocabulary, id)->type != NORMAL)
        id++;
    return id == size;
}

bool read_sentencepiece(struct vocabulary *vocabulary, struct description *description)
{
    struct file_path path = path_of_model_file(description->facts, MODEL_FILE);
    if (vocabulary->kind == NO_VOCABULARY && !path_is_there(path.text))
        return refuse_folder(description, "the folder has no " TOKENIZER_FILE
                                          ", and no " MODEL_FILE BY_LLAMA_CPP);
    if (vocabulary->kind != NO_VOCABULARY && (!has_pieces(vocabulary) || !path_is_there(path.text)))
        return true;
    struct buffer file = {0};
    bool ok = file_read(description->scratch, path.text, &file) ||
              error_prefix(description->scratch->error, "%s", path.text);
    if (ok && vocabulary->kind == NO_VOCABULARY)
        ok = read_vocabulary(vocabulary, description, buffer_bytes(&file));
    vocabulary->has_model_scores =
        ok && copy_scores(vocabulary, description->vocabulary_size, buffer_bytes(&file));
    buffer_free(description->scratch, &file);
    return ok;
}
