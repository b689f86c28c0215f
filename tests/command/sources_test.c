/* What only a folder's config.json can tell about its tensors. */
#include "tests/support/command.h"
#include "tests/support/dequantize.h"
#include "tests/support/model.h"

#define LAYER "model.layers.0."
#define STACK LAYER "feed_forward.experts.down_proj"

Test(sources_command, fbgemm_scales_the_columns_of_a_stack_whatever_the_shape_of_its_scales)
{
    enum { EXPERTS = 2, SIDE = 32, E4M3_OF_1 = 0x38 };
    SCOPED_FOLDER folder =
        folder_with_model("{\"model_type\": \"llama4_text\", \"quantization_config\": "
                          "{\"quant_method\": \"fbgemm_fp8\"}}",
                          "");
    SCOPED_BLOB file = shard_file(STACK ":F8_E4M3:2x32x32 " STACK "_scale:BF16:2x32x1");
    SCOPED_SHARD stored;
    shard_open(&stored, file);
    struct bytes codes = shard_tensor(&stored, STACK);
    memset(file.data + (codes.data - file.data), E4M3_OF_1, codes.size);
    struct blob copy = {0};
    blob_add(&copy, file.data, file.size);
    save(folder, "model/model.safetensors", copy);

    cr_assert_eq(run_in(folder, "$quantd convert model new --scheme BF16"), 0);
    SCOPED_BLOB result = load(folder, "new/model.safetensors");
    SCOPED_SHARD widened;
    shard_open(&widened, result);
    for (size_t i = 0; i < (size_t)EXPERTS * SIDE * SIDE; i++) {
        size_t expert = i / SIDE / SIDE, column = i % SIDE;
        cr_assert_eq(stored_float(&widened, STACK, i),
                     stored_float(&stored, STACK "_scale", expert * SIDE + column), "%zu", i);
    }
}

/* One group of 4 bits has the words, and the one scale, of half a group of 8 bits. */
Test(sources_command, bf16_tells_4_bits_from_8_in_a_matrix_of_one_group)
{
    static const char *const others[] = {"W8A16", "W8A8"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        SCOPED_FOLDER folder = folder_with_model("{\"model_type\": \"llama\"}",
                                                 LAYER "self_attn.o_proj.weight:BF16:8x128 " LAYER
                                                       "mlp.down_proj.weight:BF16:8x128");
        SCOPED_BLOB script = {0};
        blob_printf(&script,
                    "$quantd convert model mixed --scheme W4A16 --override 're:.*down_proj=%s' && "
                    "$quantd convert mixed new --scheme BF16",
                    others[i]);
        cr_assert_eq(run_in(folder, script.data), 0, "%s", others[i]);
        expect_in(folder, "new/quantd_report.json", "o_proj.weight\",\"shape\":[8,128]");
        expect_in(folder, "new/quantd_report.json", "down_proj.weight\",\"shape\":[8,128]");
    }
}

Test(sources_command, a_siglip_tower_is_refused_in_a_packed_scheme)
{
    SCOPED_FOLDER folder =
        folder_with_model("{\"model_type\": \"gemma3\", \"vision_config\": {\"model_type\": "
                          "\"siglip_vision_model\"}}",
                          "vision_tower.vision_model.encoder.layers.0.mlp.fc1.weight:BF16:8x128");
#define CONVERT_TOWER "$quantd convert model new --scheme W4A16 --targets 're:.*fc1'"
    cr_expect_eq(run_in(folder, CONVERT_TOWER), 1);
    expect_in(folder, "said", "--override PATTERN=FP8_DYNAMIC");
    cr_expect_eq(run_in(folder, CONVERT_TOWER " --override 're:.*fc1=FP8_DYNAMIC'"), 0);
}
