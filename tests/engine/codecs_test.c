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
    struct matrix_rows rows = {floats.data, 0, ROWS, .out = {out.data, &none, &none}};
    cr_assert(encode_rows(&format, &(struct engine){.kernels = isa->kernels}, rows, loss), "%s",
              type);
    return out;
}

Test(golden, types_with_a_formula_have_ggmls_bytes)
{
    static const char *const types[] = {"Q8_0", "Q5_1", "Q5_0", "Q4_1", "Q4_0", "MXFP4"};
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
    static const char *const types[] = {"Q6_K", "Q5_K",  "Q4_K",    "IQ4_XS", "IQ4_NL", "Q3_K",
                                        "Q2_K", "IQ3_S", "IQ3_XXS", "IQ2_S",  "IQ2_XS", "IQ2_XXS"};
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
    cr_assert_eq(got.header.index.count, 18);
    for (size_t i = 0; i < got.header.index.count; i++) {
        const char *name = got.header.index.entries[i].name;
        cr_expect(same_bytes(gguf_tensor(&got, name), gguf_tensor(&wanted, name)), "%s", name);
    }
    expect_refusal((struct call){ROUTE "scheme=Q4_0", .body = blob_bytes(blocks)}, MALFORMED_BODY,
                   "quantized already, as IQ2_S");
}

/* Every other column gets almost no importance. */
static void fill_oddly(float size, size_t shape, float *values, float *importance)
{
    for (size_t i = 0; i < COLUMNS; i++) {
        float shapes[] = {1, (float)(i == 77), (float)(i * i % 17) / 8 - 1};
        values[i] = size * shapes[shape];
        importance[i] = i % 2 ? 1e-9f : 2;
    }
}

Test(codecs, odd_values_give_finite_blocks_or_a_refusal_alike_on_every_cpu)
{
    static const float sizes[] = {0,     1,    -3e-3f, FLT_TRUE_MIN, 1e-38f, 1e-20f,
                                  1e-7f, 6e4f, 1e7f,   9e8f,         1e20f,  FLT_MAX};
    float values[COLUMNS], importance[COLUMNS], restored[COLUMNS];
    for (const struct gguf_type *type = gguf_types; type->base.name; type++) {
        const struct block_codec *codec = codec_of_type(type);
        for (size_t odd = 0; codec && codec->widen_block && odd < 3 * COUNT_OF(sizes); odd++) {
            fill_oddly(sizes[odd / 3], odd % 3, values, importance);
            struct matrix_format format = {&codec->codec,
                                           1,
                                           COLUMNS,
                                           1,
                                           codec->block_values,
                                           DTYPE_FLOAT32,
                                           .importance = odd % 2 ? importance : NULL,
                                           1};
            char blocks[2][2 * COLUMNS] = {0}, none;
            bool fits[2];
            for (size_t side = 0; side < 2; side++)
                fits[side] = encode_rows(
                    &format, &(struct engine){.kernels = (side ? isa_best() : isas)->kernels},
                    (struct matrix_rows){(const char *)values, 0, 1,
                                         .out = {blocks[side], &none, &none}},
                    NULL);
            cr_assert(fits[0] == fits[1] && !memcmp(blocks[0], blocks[1], sizeof *blocks),
                      "%s, %zu", type->base.name, odd);
            cr_assert(fits[0] || sizes[odd / 3] > 1, "%s, %zu", type->base.name, odd);
            for (size_t i = 0; fits[0] && i < COLUMNS; i++) {
                if (i % codec->block_values == 0)
                    codec->widen_block(blocks[0] + i / codec->block_values * codec->block_bytes,
                                       restored + i);
                cr_assert(fabs((double)restored[i]) <= 3 * fabs((double)sizes[odd / 3]) + 1e-3,
                          "%s, %zu", type->base.name, odd);
            }
        }
    }
}
