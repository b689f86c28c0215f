/* Experts that are stored as one 3-D tensor. */
#include "tests/support/expect_model.h"
#include "tests/support/loader.h"

#define MOE "model.layers.0.moe."

Test(golden, split_experts_have_llm_compressors_bytes)
{
    SCOPED_BLOB stacks = oracle_file("sources/", "stacks", ".safetensors");
    SCOPED_BLOB wanted = oracle_file("sources/", "stacks", ".W4A16.safetensors");
    SCOPED_ANSWER answer = converted(stacks, "scheme=W4A16&model_type=qwen3_5_moe", "");
    expect_same_tensors(answer.body, wanted, "stacks");
}

/* Two experts of a model that is 96 wide. Their own width is 160, so no matrix is square. */
static const struct stacking {
    const char *model_type, *in, *out;
    bool has_inputs_first, is_published_so;
    const char *in_matrices, *out_matrix;
} stackings[] = {
    {"granitemoe", "input_linear.weight", "output_linear.weight", false, true,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"granitemoehybrid", "input_linear.weight", "output_linear.weight", false, true,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"gemma4", "experts.gate_up_proj", "experts.down_proj", false, true,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"qwen3_5_moe", "experts.gate_up_proj", "experts.down_proj", false, false,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"qwen3_vl_moe", "experts.gate_up_proj", "experts.down_proj", false, false,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"qwen3_vl_moe", "experts.gate_up_proj", "experts.down_proj", true, true,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"llama4", "experts.gate_up_proj", "experts.down_proj", true, true,
     "gate_proj.weight up_proj.weight", "down_proj.weight"},
    {"gpt_oss", "experts.gate_up_proj", "experts.down_proj", true, true, "w13_weight", "w2_weight"},
};

static struct blob stacks_of(const struct stacking *stacking, const char *type)
{
    SCOPED_BLOB tensors = {0};
    blob_printf(&tensors, MOE "%s:%s:2x%s " MOE "%s:%s:2x%s", stacking->in, type,
                stacking->has_inputs_first ? "96x320" : "320x96", stacking->out, type,
                stacking->has_inputs_first ? "160x96" : "96x160");
    return shard_file(tensors.data);
}

struct new_shard {
    struct blob header, data;
};

/* Cuts a stack into its experts' matrices, one value at a time. */
static void add_matrices(struct new_shard *out, const struct opened_shard *in,
                         const struct stacking *stacking, const char *stack, const char *matrices)
{
    SCOPED_BLOB name = {0};
    blob_printf(&name, MOE "%s", stack);
    const struct entry *entry = shard_entry(in, name.data);
    size_t width = dtypes[entry->dtype].bits / 8, parts = strchr(matrices, ' ') ? 2 : 1;
    size_t outputs = entry->dims[stacking->has_inputs_first ? 2 : 1],
           inputs = entry->dims[stacking->has_inputs_first ? 1 : 2];
    for (size_t expert = 0; expert < entry->dims[0]; expert++) {
        const char *values = shard_tensor(in, name.data).data + expert * outputs * inputs * width;
        struct bytes rest = bytes_of(matrices);
        for (size_t part = 0; part < parts; part++) {
            struct bytes matrix = bytes_split(&rest, ' ');
            size_t begin = out->data.size;
            for (size_t row = part * outputs / parts; row < (part + 1) * outputs / parts; row++)
                for (size_t column = 0; column < inputs; column++)
                    blob_add(&out->data,
                             values + (stacking->has_inputs_first ? column * outputs + row
                                                                  : row * inputs + column) *
                                          width,
                             width);
            blob_printf(&out->header,
                        "%c\"" MOE "experts.%zu.%.*s\":{\"dtype\":\"%s\",\"shape\":[%zu,%zu],"
                        "\"data_offsets\":[%zu,%zu]}",
                        begin ? ',' : '{', expert, (int)matrix.size, matrix.data, entry->type_name,
                        outputs / parts, inputs, begin, out->data.size);
        }
    }
}

static struct blob split_by_hand(struct blob stacks, const struct stacking *stacking)
{
    SCOPED_SHARD in;
    shard_open(&in, stacks);
    struct new_shard out = {0};
    add_matrices(&out, &in, stacking, stacking->in, stacking->in_matrices);
    add_matrices(&out, &in, stacking, stacking->out, stacking->out_matrix);
    blob_printf(&out.header, "}");
    struct blob file = safetensors_file(out.header.data, blob_bytes(out.data));
    blob_free(&out.header);
    blob_free(&out.data);
    return file;
}

Test(experts, a_stack_gives_what_its_matrices_would)
{
    static const char *const types[] = {"BF16", "F32"};
    for (const struct stacking *stacking = stackings; stacking < stackings + COUNT_OF(stackings);
         stacking++) {
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            SCOPED_BLOB stacks = stacks_of(stacking, types[i]);
            SCOPED_BLOB matrices = split_by_hand(stacks, stacking);
            bool takes_nvfp4 = i && strcmp(stacking->model_type, "gpt_oss") != 0;
            const char *query = takes_nvfp4 ? "scheme=NVFP4A16&runtime=vllm&model_type="
                                            : "scheme=W4A16&group_size=32&runtime=vllm&model_type=";
            SCOPED_ANSWER got = converted(stacks, query, stacking->model_type);
            SCOPED_ANSWER wanted = converted(matrices, query, stacking->model_type);
            cr_assert_lt(got.body.size, stacks.size / 2);
            expect_same_tensors(got.body, wanted.body, stacking->model_type);
        }
    }
}

Test(experts, bf16_stacks_them_again_where_floats_load_only_so)
{
    for (const struct stacking *stacking = stackings; stacking < stackings + COUNT_OF(stackings);
         stacking++) {
        if (!stacking->is_published_so)
            continue;
        SCOPED_BLOB stacks = stacks_of(stacking, "BF16");
        SCOPED_BLOB matrices = split_by_hand(stacks, stacking);
        SCOPED_ANSWER back = converted(matrices, "scheme=BF16&model_type=", stacking->model_type);
        expect_same_tensors(back.body, stacks, stacking->model_type);
    }
}

Test(experts, ignored_ones_stay_stacked_and_other_layers_are_converted)
{
    SCOPED_BLOB input = shard_file(MOE "input_linear.weight:BF16:2x256x128 " MOE
                                       "output_linear.weight:BF16:2x128x128 "
                                       "model.layers.1.moe.output_linear.weight:BF16:2x128x128");
    static const char *const ignores[] = {"re:.*layers.0", "re:.*0.moe.experts.[0-9]",
                                          MOE "input_linear," MOE "output_linear"};
    for (size_t i = 0; i < COUNT_OF(ignores); i++) {
        SCOPED_ANSWER answer =
            converted(input, "scheme=W8A8&model_type=granitemoe&runtime=vllm&ignore=", ignores[i]);
        SCOPED_SHARD got;
        shard_open(&got, answer.body);
        cr_expect(shard_entry(&got, MOE "input_linear.weight") &&
                      shard_entry(&got, MOE "output_linear.weight"),
                  "%s", ignores[i]);
        cr_expect(shard_entry(&got, "model.layers.1.moe.experts.1.down_proj.weight_scale"), "%s",
                  ignores[i]);
        const char *config = shard_metadata(&got, CONFIG_METADATA);
        cr_expect(config_ignores(config, MOE "experts.0.gate_proj"));
        cr_expect_not(config_ignores(config, "model.layers.1.moe.experts.0.gate_proj"));
    }
}

Test(experts, stacks_that_cannot_be_converted_are_refused)
{
    static const struct {
        const char *query, *tensors, *mention;
    } cases[] = {
        {"W8A8&model_type=granitemoe", MOE "input_linear.weight:BF16:2x8x32", "use runtime=vllm"},
        {"W8A8&model_type=gpt_oss", MOE "experts.down_proj:BF16:2x8x32",
         "runtime=vllm with one of the schemes W8A16, W4A16"},
        {"W8A8&model_type=qwen3_vl_moe", MOE "experts.down_proj:BF16:2x8x32", "order of the axes"},
        {"W8A8&model_type=llama4",
         MOE "experts.gate_up_proj:BF16:2x8x32 " MOE "experts.down_proj:BF16:2x8x32",
         "not those of the experts of Llama 4"},
        {"W8A8&model_type=llama4", MOE "experts.gate_up_proj:BF16:2x8x33",
         "as many outputs for gate as for up"},
        {"W8A8&model_type=llama4", MOE "experts.down_proj:BF16:20000x1x1", "at most 16384 experts"},
        {"W8A8&model_type=llama4&ignore=re:.*down_proj",
         MOE "experts.gate_up_proj:BF16:2x8x32 " MOE "experts.down_proj:BF16:2x16x8",
         "all of that layer's experts"},
        {"W8A8&model_type=mixtral", MOE "experts.down_proj:BF16:2x8x32", "not known for Mixtral"},
        {"W8A8&model_type=mixtral", MOE "experts.down_proj:BF16:2x8x32", "with ignore=re:.*(exp"},
        {"BF16&model_type=llama4", MOE "experts.1.down_proj.weight:BF16:8x32",
         "some of a layer's are missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB target = {0};
        SCOPED_BLOB input = shard_file(cases[i].tensors);
        blob_printf(&target, ROUTE "scheme=%s", cases[i].query);
        SCOPED_ANSWER answer = call_api((struct call){target.data, .body = blob_bytes(input)});
        cr_expect(answer.error.code && strstr(answer.error.message, cases[i].mention), "%s: %s",
                  cases[i].query, answer.error.message);
    }
}
