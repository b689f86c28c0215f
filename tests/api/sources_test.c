/* Quantized sources, the way back to bfloat16, and mixed schemes. */
#include <math.h>

#include "api/model/compressed_tensors/types.h"
#include "tests/support/expect_model.h"
#include "tests/support/loader.h"

static const char *const kinds[] = {"fp8-blocks", "fp8-exponents", "fp8-rows",
                                    "fp8-tensor", "fp8-stack",     "mxfp4"};

Test(golden, each_quantized_source_widens_to_pytorchs_bits)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        SCOPED_BLOB stored = oracle_file("sources/", kinds[i], ".safetensors");
        SCOPED_BLOB widened = oracle_file("sources/", kinds[i], ".BF16.safetensors");
        for (const struct isa *isa = isas; isa->name; isa++) {
            if (!isa->runs_here())
                continue;
            SCOPED_ANSWER answer = succeed(
                (struct call){ROUTE "scheme=BF16", blob_bytes(stored), .isa = isa, .cut_seed = 1});
            expect_same_tensors(answer.body, widened, kinds[i]);
        }
    }
}

Test(golden, bf16_gives_what_compressed_tensors_decompresses)
{
    for (const struct stored_type *stored = stored_types; stored->base.codec; stored++) {
        const struct tensor_type *scheme = &stored->base;
        SCOPED_BLOB floats = oracle_file("checkpoints/bfloat16",
                                         scheme->block_rows > 1 ? "-square" : "", ".safetensors");
        SCOPED_BLOB wanted = oracle_file("sources/", scheme->name, ".BF16.safetensors");
        SCOPED_ANSWER there = converted(floats, "scheme=", scheme->name);
        SCOPED_ANSWER back = converted(there.body, "scheme=BF16", "");
        expect_same_tensors(back.body, wanted, scheme->name);
        cr_expect_null(
            memmem(back.body.data, back.body.size, CONFIG_METADATA, strlen(CONFIG_METADATA)));
    }
}

Test(sources, converting_directly_equals_converting_a_bf16_copy)
{
    static const char *const cases[][2] = {
        {"fp8-blocks", "scheme=NVFP4A16"},
        {"fp8-blocks", "scheme=W4A16_ASYM&group_size=32&method=mse"},
        {"fp8-rows", "scheme=W8A8"},
        {"fp8-tensor", "scheme=W8A8&ignore=re:.*"},
        {"fp8-stack", "scheme=W8A8&model_type=llama4"},
        {"mxfp4", "scheme=W4A16&group_size=32&model_type=gpt_oss&runtime=vllm"},
        {"mxfp4", "scheme=W4A16&model_type=gpt_oss&ignore=re:.*experts"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB stored = oracle_file("sources/", cases[i][0], ".safetensors");
        SCOPED_BLOB widened = oracle_file("sources/", cases[i][0], ".BF16.safetensors");
        SCOPED_ANSWER direct = converted(stored, cases[i][1], "");
        SCOPED_ANSWER from_copy = converted(widened, cases[i][1], "");
        expect_same_tensors(direct.body, from_copy.body, cases[i][1]);
        SCOPED_ANSWER report = converted(stored, cases[i][1], "&format=json");
        cr_expect_eq(figure_in(report, "bytes_in"), safetensors_data(stored).size);
        cr_expect_eq(figure_in(report, "bytes_out"), safetensors_data(direct.body).size);
    }
}

#define CODES "0.o_proj.weight:F8_E4M3:130x256 "

Test(sources, a_missing_or_misshapen_scale_is_refused)
{
    static const struct {
        const char *scheme, *tensors;
        enum error_code code;
        const char *mention;
    } cases[] = {
        {"W8A8", CODES, MALFORMED_BODY, "scale tensor is missing; if that is in another shard"},
        {"W8A8", "0.o_proj.weight_scale_inv:F32:2x2", MALFORMED_BODY, "weight is in another shard"},
        {"W8A8", CODES "0.o_proj.weight_scale_inv:F32:1x2", SHAPE_MISMATCH,
         "[1,2], but its weight needs scales of [2,2]"},
        {"BF16", CODES "0.o_proj.weight_scale:F32:256", SHAPE_MISMATCH, "[256]"},
        {"BF16", CODES "0.o_proj.weight_scale:I8:130x1", MALFORMED_BODY, "cannot widen"},
        {"BF16", CODES "0.o_proj.weight_scale:F32:1 0.o_proj.weight_zero_point:F32:1",
         MALFORMED_BODY, "weight_zero_point"},
        {"BF16", "0.experts.down_proj_blocks:U8:2x4x2x16 0.experts.down_proj_scales:U8:2x4x1",
         SHAPE_MISMATCH, "[2,4,2]"},
        {"W8A8", "0.o_proj.weight_packed:U8:4x16 0.o_proj.weight_scale:U8:4x1", MALFORMED_BODY,
         "second rounding"},
        {"BF16&ignore=x", CODES, INVALID_PARAMETER, "leave out ignore"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB target = {0};
        SCOPED_BLOB input = shard_file(cases[i].tensors);
        blob_printf(&target, ROUTE "scheme=%s", cases[i].scheme);
        expect_refusal((struct call){target.data, .body = blob_bytes(input)}, cases[i].code,
                       cases[i].mention);
    }
}

Test(sources, what_widens_to_no_number_is_named)
{
    static const struct {
        float scale;
        uint8_t code;
        const char *mention;
    } cases[] = {{NAN, 0, "weight_scale_inv' has a scale that is NaN or infinite"},
                 {INFINITY, 0, "weight_scale_inv' has a scale that is NaN or infinite"},
                 {1, 0x7f, "widens to NaN or infinity in row 129"},
                 {1e38f, 0x7e, "widens to NaN or infinity in row 129"}};
    static const char *const targets[] = {ROUTE "scheme=BF16", ROUTE "scheme=BF16&format=json",
                                          ROUTE "scheme=W4A16"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB input = shard_file(CODES "0.o_proj.weight_scale_inv:F32:2x2");
        memcpy(input.data + input.size - sizeof(float), &cases[i].scale, sizeof(float));
        input.data[input.size - sizeof(float[4]) - 1] = (char)cases[i].code;
        for (size_t t = 0; t < COUNT_OF(targets); t++)
            expect_refusal((struct call){targets[t], .body = blob_bytes(input)}, NON_FINITE_INPUT,
                           cases[i].mention);
    }
}

#define MLP(part) "model.layers.0.mlp." part ".weight:BF16:8x128 "

Test(override, a_module_gets_the_bytes_and_the_group_of_its_own_scheme)
{
    SCOPED_BLOB input = shard_file(MLP("gate_proj") MLP("up_proj") MLP("down_proj") MLP("o_proj"));
    SCOPED_ANSWER mixed =
        converted(input, "scheme=FP8_DYNAMIC&group_size=64&override=re:.*_proj=W4A16",
                  "&override=re:.*down_proj=w8a16&override=model.layers.0.mlp.o_proj=BF16");
    SCOPED_SHARD got;
    shard_open(&got, mixed.body);
    static const char *const parts[][2] = {{"W4A16", "model.layers.0.mlp.up_proj.weight_packed"},
                                           {"W8A16", "model.layers.0.mlp.down_proj.weight_packed"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        SCOPED_ANSWER alone = converted(input, "group_size=64&scheme=", parts[i][0]);
        SCOPED_SHARD wanted;
        shard_open(&wanted, alone.body);
        cr_expect(shard_entry(&got, parts[i][1]) &&
                  same_bytes(shard_tensor(&got, parts[i][1]), shard_tensor(&wanted, parts[i][1])));
    }
    const char *config = shard_metadata(&got, CONFIG_METADATA);
    cr_expect_not_null(strstr(config, "\"format\":\"mixed-precision\""));
    cr_expect(
        config_gives_group(config, "model.language_model.layers.0.mlp.gate_up_proj", "W4A16"));
    cr_expect(config_gives_group(config, "model.layers.0.mlp.down_proj", "W8A16"));
    cr_expect_not(config_gives_group(config, "model.layers.0.mlp.down_proj", "W4A16"));
    cr_expect(config_ignores(config, "model.layers.0.mlp.o_proj"));
    SCOPED_ANSWER back = converted(mixed.body, "scheme=BF16&format=json", "");
    cr_expect_eq(figure_in(back, "bytes_out"), safetensors_data(input).size);
}

/* transformers takes the first group whose targets have the word for that of the routed experts. */
Test(override, only_routed_experts_are_named_as_experts)
{
    SCOPED_BLOB input = shard_file(MLP("experts.0.down_proj") MLP("shared_experts.down_proj"));
    SCOPED_ANSWER answer =
        converted(input, "scheme=W4A16&model_type=deepseek_v3&override=re:.*shared=W8A16", "");
    SCOPED_SHARD got;
    shard_open(&got, answer.body);
    const char *config = shard_metadata(&got, CONFIG_METADATA);
    cr_expect(config_gives_group(config, "model.layers.0.mlp.shared_experts.down_proj", "W8A16"));
    cr_expect_null(strstr(config, "experts"), "%s", config);
}

Test(override, one_that_would_not_load_is_refused)
{
    SCOPED_BLOB input = shard_file(MLP("gate_proj") MLP("up_proj") MLP("experts.0.down_proj") MLP(
        "experts.1.down_proj") "model.layers.1.mlp.experts.0.down_proj.weight:BF16:8x128");
    static const char *const cases[][2] = {
        {"re:.*up_proj=W8A16", "which gets W4A16; override all of that set"},
        {"re:.*experts.1=W8A16", "override all of that layer's experts"},
        {"re:.*layers.1.*=W8A16", "runtime=vllm"},
        {"re:.*experts=W8A8", "runtime=vllm"},
        {"re:.*up_proj", "must be a pattern, then ="},
        {"a=W5", "must be a pattern, then ="},
        {"a=W8A8,b=W8A16", "give it once for each"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB target = {0};
        blob_printf(&target, ROUTE "scheme=W4A16&model_type=qwen3_moe&override=%s", cases[i][0]);
        expect_refusal((struct call){target.data, .body = blob_bytes(input)}, INVALID_PARAMETER,
                       cases[i][1]);
    }
}
