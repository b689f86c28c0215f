/* GGUF's codecs against the gguf package and llama-quantize. */
#include "api/formats/gguf/types.h"
#include "engine/codecs/encode.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

enum { ROWS = 13, COLUMNS = 256, VALUES = ROWS * COLUMNS };

static struct blob encoded(const char *type, struct bytes floats, const struct isa *isa,
                           struct weight_loss *loss)
{
    const struct block_codec *codec = codec_of_type(gguf_type_named(type));
    struct matrix_format format = {
        &codec->codec, ROWS, COLUMNS, 1, codec->block_values, .input_type = DTYPE_FLOAT32};
    struct blob out = {0};
    blob_add(&out, floats.data, part_bytes(&format, CODES, ROWS));
    char none;
    struct matrix_rows rows = {floats.data, 0, ROWS, {out.data, &none, &none}};
    cr_assert(encode_rows(&format, &(struct engine){.kernels = isa->kernels}, rows, loss), "%s",
              type);
    return out;
}

Test(golden, types_with_a_formula_have_ggmls_bytes)
{
    static const char *const types[] = {"Q8_0", "Q5_1", "Q5_0", "Q4_0"};
    SCOPED_BLOB file = oracle_file("gguf/", "floats", ".gguf");
    SCOPED_GGUF floats;
    gguf_open(&floats, file);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        SCOPED_BLOB wanted = oracle_file("gguf/", "floats.", types[i]);
        for (const struct isa *isa = isas; isa->name; isa++) {
            if (!isa->runs_here())
                continue;
            SCOPED_BLOB got = encoded(types[i], floats.data, isa, NULL);
            cr_expect(same_bytes(blob_bytes(got), blob_bytes(wanted)), "%s on %s", types[i],
                      isa->name);
        }
    }
}

static double squared_error(const char *type, struct blob blocks, struct bytes floats)
{
    const struct block_codec *codec = codec_of_type(gguf_type_named(type));
    float weights[VALUES], restored[VALUES] = {0};
    memcpy(weights, floats.data, sizeof weights);
    for (size_t block = 0; block < VALUES / codec->block_values; block++)
        codec->widen_block((const uint8_t *)blocks.data + block * codec->block_bytes,
                           restored + block * codec->block_values);
    double sum = 0;
    for (size_t i = 0; i < VALUES; i++)
        sum += pow((double)weights[i] - (double)restored[i], 2);
    return sum;
}

/* Neither search aims at this error itself, but one that is far above llama.cpp's is broken. */
Test(golden, types_with_a_search_lose_about_what_llama_quantize_does)
{
    static const char *const types[] = {"Q6_K", "Q5_K", "Q4_K", "IQ4_XS", "IQ4_NL"};
    SCOPED_BLOB file = oracle_file("gguf/", "floats", ".gguf");
    SCOPED_GGUF floats;
    gguf_open(&floats, file);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        SCOPED_BLOB theirs = oracle_file("gguf/", "floats.", types[i]);
        struct weight_loss loss = {0};
        SCOPED_BLOB reference = encoded(types[i], floats.data, isas, &loss);
        double error = squared_error(types[i], reference, floats.data);
        cr_expect_lt(error, 1.1 * squared_error(types[i], theirs, floats.data), "%s", types[i]);
        cr_expect_float_eq(loss.plain.error, error, error * 1e-5, "%s", types[i]);
        SCOPED_BLOB best = encoded(types[i], floats.data, isa_best(), NULL);
        cr_expect(same_bytes(blob_bytes(best), blob_bytes(reference)), "%s", types[i]);
    }
}

Test(golden, bf16_widens_every_type_as_the_gguf_package_does)
{
    SCOPED_BLOB blocks = oracle_file("gguf/", "blocks", ".gguf");
    SCOPED_BLOB widened = oracle_file("gguf/", "blocks", ".BF16.gguf");
    SCOPED_ANSWER answer = converted(blocks, "scheme=BF16", "");
    SCOPED_GGUF got;
    SCOPED_GGUF wanted;
    gguf_open(&got, answer.body);
    gguf_open(&wanted, widened);
    cr_assert_eq(got.header.index.count, 10);
    for (size_t i = 0; i < got.header.index.count; i++) {
        const char *name = got.header.index.entries[i].name;
        cr_expect(same_bytes(gguf_tensor(&got, name), gguf_tensor(&wanted, name)), "%s", name);
    }
    expect_refusal((struct call){ROUTE "scheme=Q4_0", .body = blob_bytes(blocks)}, MALFORMED_BODY,
                   "quantized already, as IQ4_NL");
}
