/* The families whose folders become GGUF. tests/adoption/test_llama_cpp.py runs the results. */
#include "api/base/json_tree.h"
#include "api/model/families/architecture.h"
#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

/* Of the first recorded model of a type, or with null of the next one. The caller deletes it. */
static cJSON *take_recorded(struct bytes *lines, const char *type)
{
    while (lines->size) {
        struct bytes line = bytes_split(lines, '\n');
        cJSON *model = cJSON_ParseWithLength(line.data, line.size);
        if (!type || bytes_is(json_text_of(json_member(model, "config"), "model_type"), type))
            return model;
        cJSON_Delete(model);
    }
    return NULL;
}

/* Tensors whose names hold `left_out` are not written, and `more` are added. */
static struct path folder_of(const cJSON *model, const char *left_out, const char *more)
{
    SCOPED_BLOB tensors = {0};
    for (const cJSON *shape = json_member(model, "shapes")->child; shape; shape = shape->next) {
        if (left_out && strstr(shape->string, left_out))
            continue;
        blob_printf(&tensors, "%s:BF16:", shape->string);
        for (const cJSON *side = shape->child; side; side = side->next)
            blob_printf(&tensors, "%d%s", side->valueint, side->next ? "x" : " ");
    }
    blob_printf(&tensors, "%s", more);
    char *config = cJSON_Print(json_member(model, "config"));
    struct path folder = folder_with_model(config, tensors.data);
    free(config);
    cr_assert_eq(
        shell("cp " SOURCE_DIR "/tests/oracle/gguf/qwen3/tokenizer*.json %s/model", folder.text),
        0);
    return folder;
}

static struct path folder_of_type(const char *type, const char *left_out, const char *more)
{
    SCOPED_BLOB file = oracle_file("gguf/", "logits", ".jsonl");
    cJSON *model = take_recorded(&(struct bytes){file.data, file.size}, type);
    struct path folder = folder_of(model, left_out, more);
    cJSON_Delete(model);
    return folder;
}

#define CONVERT "$quantd convert model new.gguf --scheme Q8_0"

Test(gguf_families, each_recorded_model_converts_or_is_refused_by_its_setting)
{
    SCOPED_BLOB file = oracle_file("gguf/", "logits", ".jsonl");
    struct bytes lines = blob_bytes(file);
    for (cJSON *model; (model = take_recorded(&lines, NULL)); cJSON_Delete(model)) {
        SCOPED_FOLDER folder = folder_of(model, NULL, "");
        struct bytes refused = json_text_of(model, "refused");
        cr_expect_eq(run_in(folder, CONVERT), refused.size > 0);
        expect_in(folder, "said", refused.size ? refused.data : "Q8_0");
    }
}

Test(gguf_families, the_manuals_table_is_that_of_the_data_and_every_family_is_recorded)
{
    SCOPED_BLOB file = oracle_file("gguf/", "logits", ".jsonl");
    SCOPED_BLOB table = {0};
    for (const struct architecture *row = architectures; row->name; row++) {
        blob_printf(&table, "| %s | %s | %s |\n", row->title, row->model_types, row->name);
        struct bytes types = bytes_of(row->model_types);
        cJSON *model = take_recorded(&(struct bytes){file.data, file.size},
                                     as_string(bytes_split(&types, ' ')).text);
        cr_expect_not_null(json_member(model, "logits"), "record_logits.py lacks %s", row->title);
        cJSON_Delete(model);
    }
    SCOPED_BLOB page = read_file(SOURCE_DIR "/docs/gguf.md");
    cr_expect(table.data && strstr(page.data, table.data), "docs/gguf.md needs these rows:\n%s",
              table.data);
}

Test(gguf_families, a_missing_or_stray_tensor_is_refused_and_a_tower_or_draft_is_named)
{
    static const struct {
        const char *type, *left_out, *more, *edit, *said;
        int status;
    } cases[] = {
        {"mixtral", "1.block_sparse_moe.experts.2.w3", "", "", "experts.2.w3.weight' is missing",
         1},
        {"mixtral", "1.block_sparse_moe.experts.0.w3", "", "", "blk.1.ffn_up_exps", 1},
        {"mixtral", NULL, "model.layers.0.block_sparse_moe.experts.4.w1.weight:BF16:96x64", "",
         "experts.4.w1.weight' is not one of Mixtral", 1},
        {"glm4_moe", NULL, "model.layers.2.eh_proj.weight:BF16:64x128", "", "draft layer", 0},
        {"glm4_moe", NULL, "model.layers.3.eh_proj.weight:BF16:64x128", "", "more layers", 1},
        {"gemma3_text", NULL, "vision_tower.head.weight:BF16:2x2", "", "is not one of Gemma 3", 1},
        {"gemma3_text", NULL, "vision_tower.head.weight:BF16:2x2",
         "sed -i '1s/{/{\"vision_config\": {},/' model/config.json;", "--mmproj", 0},
        {"gemma3_text", NULL, "", "echo '{\"<image_soft_token>\": 304}' >model/added_tokens.json;",
         "Q8_0", 0},
        {"gemma4_text", NULL, "model.layers.3.self_attn.k_proj.weight:BF16:128x64", "", "Q8_0", 0},
        {"llama", NULL, "",
         "sed -i '1s/{/{\"per_layer_config\": {\"1\": {\"head_dim\": 8}},/' model/config.json;",
         "sets 'head_dim'", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = folder_of_type(cases[i].type, cases[i].left_out, cases[i].more);
        SCOPED_BLOB script = {0};
        blob_printf(&script, "%s " CONVERT, cases[i].edit);
        cr_expect_eq(run_in(folder, script.data), cases[i].status, "%s", cases[i].said);
        expect_in(folder, "said", cases[i].said);
    }
}

#define STACK(layer, name, rows, blocks)                                       \
    "model.layers." layer ".mlp.experts." name "_blocks:U8:4x" rows "x" blocks \
    "x16 model.layers." layer ".mlp.experts." name "_scales:U8:4x" rows "x" blocks " "
#define BIASES(layer)                                                                     \
    "model.layers." layer ".mlp.experts.gate_up_proj_bias:BF16:4x192 model.layers." layer \
    ".mlp.experts.down_proj_bias:BF16:4x64 "
#define EXPERTS(layer) \
    STACK(layer, "gate_up_proj", "192", "2") STACK(layer, "down_proj", "64", "3") BIASES(layer)

/* Widening a folder's codes and widening GGUF's blocks each have an oracle of their own. */
Test(gguf_families, repacked_experts_widen_to_what_their_source_does)
{
    SCOPED_FOLDER folder = folder_of_type("gpt_oss", ".experts.", EXPERTS("0") EXPERTS("1"));
    struct blob weights = load(folder, "model/model.safetensors");
    {
        SCOPED_SHARD shard;
        shard_open(&shard, weights);
        for (size_t i = 0; i < shard.header.index.count; i++) {
            const struct entry *entry = &shard.header.index.entries[i];
            for (size_t at = entry->begin; entry->dtype == DTYPE_UINT8 && at < entry->end; at++)
                ((uint8_t *)shard.data.data)[at] =
                    (uint8_t)(entry->rank == 3 ? 120 + at % 7 : (at * at / 3) & 0x77) |
                    (entry->rank == 4 && at % 5 == 0 ? 0x09 : 0);
        }
    }
    save(folder, "model/model.safetensors", weights);
    cr_assert_eq(run_in(folder, "$quantd convert model direct.gguf --scheme BF16 && " CONVERT
                                " && $quantd convert new.gguf again.gguf --scheme BF16"),
                 0);
    expect_in(folder, "said", "6 MXFP4");
    SCOPED_BLOB direct = load(folder, "direct.gguf");
    SCOPED_BLOB again = load(folder, "again.gguf");
    SCOPED_GGUF wanted;
    SCOPED_GGUF got;
    gguf_open(&wanted, direct);
    gguf_open(&got, again);
    FOR_EACH_WORD (name,
                   "blk.1.ffn_gate_exps.weight blk.1.ffn_up_exps.weight blk.0.ffn_down_exps.weight")
        cr_expect(same_bytes(gguf_tensor(&got, as_string(name).text),
                             gguf_tensor(&wanted, as_string(name).text)));
}
