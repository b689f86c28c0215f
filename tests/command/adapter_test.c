/* --adapter: each weight is the base's plus the scaled product of the adapter's factors. */
#include <math.h>

#include "tests/support/command.h"
#include "tests/support/expect_model.h"

#define UP "model.layers.0.mlp.up_proj"
#define DOWN "model.layers.0.mlp.down_proj"
#define EMBEDDING "model.embed_tokens"
#define PEFT "base_model.model."
#define FACTORS(module, rank, rows, columns)                                                      \
    PEFT module ".lora_A.weight:F32:" rank "x" columns " " PEFT module ".lora_B.weight:F32:" rows \
                "x" rank " "
#define UP_FACTORS FACTORS(UP, "4", "1000", "96")
#define MERGE "$quantd convert model new --scheme BF16 --adapter lora "

static struct path folder_with_adapter(const char *settings, const char *tensors)
{
    struct path folder = folder_with_model(
        "{\"model_type\": \"llama\", \"vocab_size\": 900, \"tie_word_embeddings\": true}",
        EMBEDDING ".weight:F32:900x96 " UP ".weight:F32:1000x96 " DOWN
                  ".weight:F32:96x64 model.norm.weight:F32:96");
    struct blob config = {0};
    blob_printf(&config,
                "{\"peft_type\": \"LORA\", \"r\": 4, \"lora_alpha\": 32, \"lora_bias\": false%s}",
                settings);
    save(folder, "lora/adapter_config.json", config);
    save(folder, "lora/adapter_model.safetensors", shard_file(tensors));
    return folder;
}

static double value_at(const struct opened_shard *shard, const char *module, const char *ending,
                       size_t row, size_t column)
{
    SCOPED_BLOB name = {0};
    blob_printf(&name, "%s%s", module, ending);
    const struct entry *entry = shard_entry(shard, name.data);
    float value;
    memcpy(&value, shard->data.data + entry->begin + (row * entry->dims[1] + column) * sizeof value,
           sizeof value);
    return value;
}

Test(adapter, weights_follow_the_formula_on_any_cpu_and_a_tied_head_keeps_its_own)
{
    SCOPED_FOLDER folder =
        folder_with_adapter(", \"use_rslora\": true, \"rank_pattern\": {\"mlp.down_.*\": 9}, "
                            "\"alpha_pattern\": {\"proj\": 1, \"down_proj\": 6}",
                            UP_FACTORS FACTORS(DOWN, "9", "96", "64") PEFT EMBEDDING
                            ".lora_embedding_A:F32:4x900 " PEFT EMBEDDING
                            ".lora_embedding_B:F32:96x4 " PEFT "model.norm.weight:F32:96");
    cr_assert_eq(run_in(folder, MERGE "&& $quantd convert model plain --scheme BF16 --adapter lora "
                                      "--isa scalar --threads 1 && diff -r new plain"),
                 0);
    SCOPED_BLOB base_file = load(folder, "model/model.safetensors");
    SCOPED_BLOB lora_file = load(folder, "lora/adapter_model.safetensors");
    SCOPED_BLOB new_file = load(folder, "new/model.safetensors");
    SCOPED_SHARD base;
    SCOPED_SHARD lora;
    SCOPED_SHARD merged;
    shard_open(&base, base_file);
    shard_open(&lora, lora_file);
    shard_open(&merged, new_file);
    static const struct {
        const char *module, *in_adapter;
        size_t rows, columns, rank;
        double scale;
    } cases[] = {{UP, PEFT UP, 1000, 96, 4, 32 / 2.0},
                 {DOWN, PEFT DOWN, 96, 64, 9, 6 / 3.0},
                 {EMBEDDING, PEFT EMBEDDING, 900, 96, 4, 32 / 2.0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *name = cases[i].in_adapter;
        for (size_t at = 0; at < cases[i].rows * cases[i].columns; at += 101) {
            size_t row = at / cases[i].columns, column = at % cases[i].columns;
            double wanted = value_at(&base, cases[i].module, ".weight", row, column);
            for (size_t k = 0; k < cases[i].rank; k++)
                wanted += cases[i].scale *
                          (i < 2 ? value_at(&lora, name, ".lora_B.weight", row, k) *
                                       value_at(&lora, name, ".lora_A.weight", k, column)
                                 : value_at(&lora, name, ".lora_embedding_A", k, row) *
                                       value_at(&lora, name, ".lora_embedding_B", column, k));
            cr_assert_float_eq(value_at(&merged, cases[i].module, ".weight", row, column), wanted,
                               3e-8);
        }
    }
    cr_expect(same_bytes(shard_tensor(&merged, "model.norm.weight"),
                         shard_tensor(&lora, PEFT "model.norm.weight")));
    cr_expect(same_bytes(shard_tensor(&merged, "lm_head.weight"),
                         shard_tensor(&base, EMBEDDING ".weight")));
    expect_in(folder, "new/config.json", "\"tie_word_embeddings\": false");
}

Test(adapter, its_tokenizer_and_its_longer_embedding_win)
{
    SCOPED_FOLDER folder =
        folder_with_adapter(", \"modules_to_save\": [\"embed_tokens\", \"lm_head\"]", PEFT EMBEDDING
                            ".weight:F32:902x96 " PEFT "lm_head.weight:F32:902x96 " PEFT
                            "lm_head.original_module.weight:F32:902x96");
    cr_assert_eq(run_in(folder, "echo old | tee model/tokenizer.json model/vocab.json "
                                "model/chat_template.jinja; echo new >lora/tokenizer.json; " MERGE
                                "&& test ! -e new/vocab.json"),
                 0);
    expect_in(folder, "said", "The adapter is merged");
    expect_in(folder, "new/config.json", "\"vocab_size\": 902");
    expect_in(folder, "new/tokenizer.json", "new");
    expect_in(folder, "new/chat_template.jinja", "old");
}

Test(adapter, gguf_gets_the_merged_weights_and_the_adapters_template)
{
    SCOPED_FOLDER folder =
        folder_with_adapter("", FACTORS("model.layers.0.self_attn.q_proj", "4", "128", "32"));
    cr_assert_eq(shell("cp " SOURCE_DIR "/tests/oracle/gguf/llama3/* %s/model", folder.text), 0);
    cr_expect_eq(run_in(folder,
                        "printf tuned >lora/chat_template.jinja; " MERGE
                        "&& $quantd convert model lora.gguf --scheme Q8_0 --adapter lora && "
                        "$quantd convert new new.gguf --scheme Q8_0 --metadata general.name=Lora "
                        "&& grep -q tuned lora.gguf && tail -c 20000 new.gguf >end && tail -c "
                        "20000 lora.gguf | cmp - end"),
                 0);
}

Test(adapter, a_wrong_or_damaged_one_is_refused_with_nothing_written)
{
    static const char *const cases[][4] = {
        {", \"use_dora\": true", UP_FACTORS, "", "'use_dora'"},
        {", \"peft_type\": \"IA3\"", UP_FACTORS, "", "'IA3'"},
        {", \"init_lora_weights\": \"pissa\"", UP_FACTORS, "", "'pissa'"},
        {", \"lora_alpha\": \"32\"", UP_FACTORS, "", "lora_alpha must be a number"},
        {", \"r\": 8", UP_FACTORS, "", "has the rank 4"},
        {", \"rank_pattern\": {\"(\": 1}", UP_FACTORS, "", "regular expression"},
        {"", FACTORS(UP, "4", "1000", "64"), "", "must have the shape"},
        {"", FACTORS("model.layers.1.mlp.up_proj", "4", "1000", "96"), "", "has no place"},
        {"", PEFT UP ".lora_A.weight:F32:4x96", "", "lacks its other factor"},
        {"", "", "", "has no tensors"},
        {"", UP_FACTORS, "truncate -s -4 lora/*.safetensors;", "cut off"},
        {"", UP_FACTORS,
         "truncate -s -4 lora/*.safetensors; printf '\\0\\0\\300\\177' "
         ">>lora/adapter_model.safetensors;",
         "NaN"},
        {"", UP_FACTORS, "rm -r model; cp -r lora model;", "--adapter"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = folder_with_adapter(cases[i][0], cases[i][1]);
        SCOPED_BLOB script = {0};
        blob_printf(&script, "%s " MERGE, cases[i][2]);
        cr_expect_eq(run_in(folder, script.data), 1, "%s", cases[i][3]);
        expect_in(folder, "said", cases[i][3]);
        expect_nothing_left(folder);
    }
}
