/*
 * What each family needs if it is to load. The names that a loader gives its modules are read from
 * the source of transformers 5.21 and vLLM 0.32.
 */
#include "api/model/families/family.h"
#include "tests/support/expect.h"
#include "tests/support/loader.h"
#include "tests/support/model.h"

#define L "model.layers.0."
#define EXPERT_0 \
    L "mlp.experts.0.gate_proj " L "mlp.experts.0.up_proj " L "mlp.experts.0.down_proj "
#define EXPERT_1 \
    L "mlp.experts.1.gate_proj " L "mlp.experts.1.up_proj " L "mlp.experts.1.down_proj "

/* A module is a matrix of 128 x 128, unless it is spelt out as for shard_file(). */
static struct blob shard_of_modules(const char *modules)
{
    SCOPED_BLOB tensors = {0};
    for (struct bytes rest = bytes_of(modules); rest.size;) {
        struct bytes module = bytes_split(&rest, ' ');
        blob_add(&tensors, module.data, module.size);
        blob_printf(&tensors,
                    memchr(module.data, ':', module.size) ? " " : ".weight:BF16:128x128 ");
    }
    return shard_file(tensors.data);
}

static struct answer convert(const char *query, const char *modules)
{
    SCOPED_BLOB input = shard_of_modules(modules);
    SCOPED_BLOB target = {0};
    blob_printf(&target, "quantize_checkpoint?%s%s", query,
                strstr(query, "scheme=") ? "" : "&scheme=W8A16");
    return call_api((struct call){target.data, .body = blob_bytes(input)});
}

static void expect_ignored(const struct opened_shard *shard, const char *modules, bool wanted)
{
    for (struct bytes rest = bytes_of(modules); rest.size;) {
        SCOPED_BLOB name = {0};
        struct bytes module = bytes_split(&rest, ' ');
        blob_add(&name, module.data, module.size);
        cr_expect_eq(config_ignores(shard_metadata(shard, CONFIG_METADATA), name.data), wanted,
                     "%s in %s", name.data, shard_metadata(shard, CONFIG_METADATA));
    }
}

static void expect_converted(const struct opened_shard *shard, const char *modules, bool wanted)
{
    for (struct bytes rest = bytes_of(modules); rest.size;) {
        SCOPED_BLOB name = {0};
        struct bytes module = bytes_split(&rest, ' ');
        blob_printf(&name, "%.*s.weight_scale", (int)module.size, module.data);
        cr_expect_eq(shard_entry(shard, name.data) != NULL, wanted, "%s", name.data);
    }
}

Test(families, a_loader_ignores_what_was_left_by_its_own_names_and_nothing_else)
{
    static const struct {
        const char *query;
        const char *converted, *left; /* as the file names them */
        const char *converted_in_loaders, *left_in_loaders;
    } cases[] = {
        {"model_type=llava", "language_model." L "self_attn.o_proj",
         "multi_modal_projector.linear_1 "
         "vision_tower.vision_model.encoder.layers.0.self_attn.q_proj",
         "model.language_model.layers.0.self_attn.o_proj",
         "model.multi_modal_projector.linear_1 "
         "model.vision_tower.encoder.layers.0.self_attn.q_proj "
         "vision_tower.vision_model.encoder.layers.0.self_attn.qkv_proj language_model.lm_head"},
        {"model_type=llava&targets=re:.*fc1", "vision_tower.vision_model.encoder.layers.0.mlp.fc1",
         "vision_tower.vision_model.encoder.layers.0.mlp.fc2",
         "model.vision_tower.encoder.layers.0.mlp.fc1",
         "model.vision_tower.encoder.layers.0.mlp.fc2 "
         "vision_tower.vision_model.encoder.layers.0.mlp.fc2"},
        {"model_type=mistral3", "language_model." L "mlp.down_proj",
         "vision_tower.transformer.layers.0.feed_forward.down_proj",
         "model.language_model.layers.0.mlp.down_proj",
         "model.vision_tower.transformer.layers.0.feed_forward.down_proj"},
        {"model_type=qwen2_5_vl", L "mlp.down_proj",
         "visual.blocks.0.mlp.down_proj visual.merger.mlp.0",
         "model.language_model.layers.0.mlp.down_proj",
         "model.visual.blocks.0.mlp.down_proj model.visual.merger.mlp.0"},
        {"model_type=nemotron_h", "backbone.layers.0.mixer.in_proj", "backbone.layers.1.mixer.gate",
         L "mixer.in_proj", "model.layers.1.mixer.gate"},
        {"model_type=phimoe", L "block_sparse_moe.experts.0.w2", L "block_sparse_moe.gate",
         L "mlp.experts.0.w2", L "mlp.router"},
        {"model_type=qwen3_5",
         "model.language_model.layers.0.linear_attn.in_proj_qkv "
         "model.language_model.layers.0.linear_attn.in_proj_z "
         "model.language_model.layers.0.linear_attn.out_proj",
         "model.language_model.layers.0.linear_attn.in_proj_a", L "linear_attn.in_proj_qkvz",
         L "linear_attn.in_proj_a " L "linear_attn.in_proj_ba"},
        {"model_type=modernbert&scheme=W8A8", L "attn.Wqkv " L "mlp.Wi " L "mlp.Wo",
         "head.dense classifier", "layers.0.mlp.Wi", "head.dense classifier"},
        {"model_type=opt&ignore=decoder.layers.0.fc2", "decoder.layers.0.fc1",
         "decoder.layers.0.fc2 decoder.project_in", "model.decoder.layers.0.fc1",
         "model.decoder.layers.0.fc2 model.decoder.project_in"},
        {"model_type=llama&ignore=layers.1.mlp.down_proj", "layers.11.mlp.down_proj",
         "layers.1.mlp.down_proj", "model.layers.11.mlp.down_proj", "model.layers.1.mlp.down_proj"},
        {"model_type=gemma3&ignore=re:.*vision_tower.*", "language_model." L "mlp.down_proj",
         "vision_tower.vision_model.encoder.layers.0.mlp.fc1",
         "model.language_model.layers.0.mlp.down_proj",
         "model.vision_tower.encoder.layers.0.mlp.fc1 model.vision_tower.a.layer.0.of.its.own"},
        {"model_type=bert", "bert.encoder.layer.0.output.dense", "bert.pooler.dense classifier",
         "bert.encoder.layer.0.output.dense", "bert.pooler.dense classifier pooler.dense"},
        {"model_type=xlm-roberta", "roberta.encoder.layer.0.intermediate.dense",
         "classifier.dense classifier.out_proj", "roberta.encoder.layer.0.intermediate.dense",
         "classifier.dense"},
        {"model_type=llama4&runtime=vllm", "language_model." L "self_attn.o_proj",
         "vision_model.model.layers.0.self_attn.o_proj", "language_model." L "self_attn.o_proj",
         "vision_model.model.layers.0.self_attn.o_proj"},
        {"model_type=deepseek_v32", L "self_attn.q_b_proj", L "self_attn.indexer.wk",
         L "self_attn.q_b_proj", L "self_attn.indexer.wk"},
        {"model_type=starcoder2", L "mlp.c_fc " L "mlp.c_proj", "", "", ""},
        {"model_type=granitemoehybrid",
         L "mamba.in_proj " L "mamba.out_proj " L "shared_mlp.input_linear " L
           "shared_mlp.output_linear",
         L "block_sparse_moe.router.layer", L "mixer.in_proj", L "block_sparse_moe.router.layer"},
        {"model_type=falcon_h1&ignore=" L "mamba.out_proj", L "mamba.in_proj", L "mamba.out_proj",
         L "mixer.in_proj", L "mixer.out_proj"},
        {"model_type=jamba", L "feed_forward.down_proj", L "mamba.in_proj " L "mamba.x_proj", "",
         L "mixer.in_proj"},
        {"model_type=jamba&runtime=transformers", L "mamba.in_proj", L "mamba.x_proj", "", ""},
        {"model_type=lfm2", L "conv.in_proj " L "conv.out_proj " L "feed_forward.w2", "",
         L "short_conv.in_proj", ""},
        {"model_type=a_new_decoder", L "self_attn.o_proj", "model.embed_tokens lm_head", "", ""},
        {"model_type=a_new_decoder&targets=re:.*mystery&ignore=re:.*router", L "mystery",
         L "router", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB modules = {0};
        blob_printf(&modules, "%s %s", cases[i].converted, cases[i].left);
        SCOPED_ANSWER answer = convert(cases[i].query, modules.data);
        cr_assert_eq(answer.error.code, NO_ERROR, "%s: %s", cases[i].query, answer.error.message);
        SCOPED_SHARD shard;
        shard_open(&shard, answer.body);
        expect_converted(&shard, cases[i].converted, true);
        expect_converted(&shard, cases[i].left, false);
        expect_ignored(&shard, cases[i].converted, false);
        expect_ignored(&shard, cases[i].converted_in_loaders, false);
        expect_ignored(&shard, cases[i].left, true);
        expect_ignored(&shard, cases[i].left_in_loaders, true);
    }
}

Test(families, experts_that_are_left_are_ignored_as_vllm_names_them)
{
    SCOPED_ANSWER answer =
        convert("model_type=granitemoe&ignore=re:.*moe\\..*",
                L "self_attn.o_proj " L "block_sparse_moe.input_linear.weight:BF16:2x8x128");
    cr_assert_eq(answer.error.code, NO_ERROR, "%s", answer.error.message);
    SCOPED_SHARD shard;
    shard_open(&shard, answer.body);
    expect_ignored(&shard, L "block_sparse_moe.experts " L "mlp.experts.0.gate_proj", true);
}

/* The way out is a query that must then succeed, with the words that the refusal gave. */
Test(families, what_a_runtime_cannot_load_is_refused_with_a_way_out_that_works)
{
    static const struct {
        const char *query, *modules, *mention, *way_out;
    } cases[] = {
        {"model_type=mixtral&scheme=NVFP4A16", L "block_sparse_moe.experts.0.w2", "runtime=vllm",
         "model_type=mixtral&scheme=NVFP4A16&runtime=vllm"},
        {"model_type=qwen3_moe&scheme=W8A8", EXPERT_0, "FP8_DYNAMIC",
         "model_type=qwen3_moe&scheme=FP8_DYNAMIC"},
        {"model_type=deepseek_v3&scheme=FP8_BLOCK", EXPERT_0, "runtime=vllm",
         "model_type=deepseek_v3&scheme=FP8_BLOCK&runtime=vllm"},
        {"model_type=qwen3_moe&scheme=W4A16_ASYM", EXPERT_0, "W4A16",
         "model_type=qwen3_moe&scheme=W4A16"},
        {"model_type=deepseek_v3&scheme=FP8_BLOCK",
         L "self_attn.kv_a_proj_with_mqa.weight:BF16:576x128", "runtime=vllm",
         "model_type=deepseek_v3&scheme=FP8_BLOCK&runtime=vllm"},
        {"model_type=qwen3_moe&ignore=re:.*experts.1", EXPERT_0 EXPERT_1,
         "all of that layer's experts", "model_type=qwen3_moe&ignore=re:.*experts&runtime=vllm"},
        {"model_type=qwen3_moe&ignore=re:.*down_proj", EXPERT_0, "all of that layer's experts",
         "model_type=qwen3_moe&ignore=re:.*experts&scheme=FP8_DYNAMIC"},
        {"model_type=qwen3_moe&scheme=W4A16&ignore=re:.*experts", EXPERT_0,
         "no experts in floats beside W4A16",
         "model_type=qwen3_moe&scheme=W4A16&ignore=re:.*experts&runtime=vllm"},
        {"model_type=qwen3_vl_moe&ignore=re:.*experts", EXPERT_0, "only as stacks",
         "model_type=qwen3_vl_moe&runtime=vllm"},
        {"model_type=siglip&scheme=W4A16", "vision_model.encoder.layers.0.mlp.fc1", "W8A8",
         "model_type=siglip&scheme=W8A8"},
        {"model_type=modernbert&scheme=W4A16", L "mlp.Wi", "FP8_DYNAMIC",
         "model_type=modernbert&scheme=FP8_DYNAMIC"},
        {"model_type=dinov2", "encoder.layer.0.mlp.fc1", "keep the model as floats", NULL},
        {"model_type=gpt2", "h.0.attn.c_attn", "keep the model as floats", NULL},
        {"model_type=jamba&targets=re:.*in_proj", L "mamba.in_proj", "runtime=transformers",
         "model_type=jamba&targets=re:.*in_proj&runtime=transformers"},
        {"model_type=llama&targets=re:.*", "model.embed_tokens", "leave it out of targets",
         "model_type=llama"},
        {"model_type=a_new_decoder", L "mlp.c_fc", "model_type=NAME", "model_type=starcoder2"},
        {"runtime=both", "visual.blocks.0.mlp.down_proj", "model_type=NAME",
         "model_type=qwen2_5_vl"},
        {"runtime=both", EXPERT_0, "model_type=NAME", "model_type=qwen3_moe"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_ANSWER refusal = convert(cases[i].query, cases[i].modules);
        cr_expect(refusal.error.code && strstr(refusal.error.message, cases[i].mention), "%s: %s",
                  cases[i].query, refusal.error.message);
        if (!cases[i].way_out)
            continue;
        SCOPED_ANSWER answer = convert(cases[i].way_out, cases[i].modules);
        cr_expect_eq(answer.error.code, NO_ERROR, "%s: %s", cases[i].way_out, answer.error.message);
    }
}

Test(families, matrices_that_vllm_fuses_share_their_global_scale)
{
    static const char *const sets[][3] = {
        {"deepseek_v3", L "self_attn.q_a_proj", L "self_attn.kv_a_proj_with_mqa"},
        {"bert", "layer.0.attention.self.query", "layer.0.attention.self.value"},
        {"mixtral", L "block_sparse_moe.experts.0.w1", L "block_sparse_moe.experts.0.w3"},
    };
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        SCOPED_BLOB query = {0};
        SCOPED_BLOB modules = {0};
        blob_printf(&query, "model_type=%s&scheme=NVFP4A16&runtime=vllm", sets[i][0]);
        /* In float32, no two seeded matrices have the same peak. */
        blob_printf(&modules, "%s.weight:F32:8x128 %s.weight:F32:8x128 %s", sets[i][1], sets[i][2],
                    strcmp(sets[i][0], "bert") ? ""
                                               : "layer.0.attention.self.key.weight:F32:8x128");
        SCOPED_ANSWER answer = convert(query.data, modules.data);
        cr_assert_eq(answer.error.code, NO_ERROR, "%s", answer.error.message);
        SCOPED_SHARD shard;
        shard_open(&shard, answer.body);
        struct bytes scales[2];
        for (size_t member = 0; member < 2; member++) {
            SCOPED_BLOB name = {0};
            blob_printf(&name, "%s.weight_global_scale", sets[i][1 + member]);
            scales[member] = shard_tensor(&shard, name.data);
        }
        cr_expect(scales[0].size == sizeof(float) && same_bytes(scales[0], scales[1]), "%s",
                  sets[i][0]);
    }
}

Test(families, no_model_type_is_in_two_families)
{
    for (const struct family *family = families; family->name; family++)
        for (struct bytes rest = bytes_of(family->model_types); rest.size;)
            cr_expect_eq(family_of(bytes_split(&rest, ' ')), family, "%s", family->name);
}
