/* --importance: its two kinds of file, what it changes, and the files that are refused. */
#include <math.h>

#include "tests/support/command.h"
#include "tests/support/dequantize.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

enum { ROWS = 64, COLUMNS = 256 };
#define EXPERT(number) "model.layers.0.mlp.experts." #number ".down_proj"
#define IMATRIX "general.type=imatrix imatrix.datasets=/home/someone/text.txt imatrix.chunk_count=7"
#define SUMS "blk.0.ffn_down_exps.weight.in_sum2:F32:"

/* Expert e has a large input in every 32nd column from e on, and a small one elsewhere. */
static struct blob with_importance(struct blob file, size_t experts)
{
    for (size_t i = 0; i < experts * COLUMNS; i++) {
        float value = i % 32 == i / COLUMNS ? 1000 : 1;
        memcpy(file.data + file.size - (experts * COLUMNS - i) * sizeof value, &value,
               sizeof value);
    }
    return file;
}

static struct path make_model(void)
{
    struct path folder =
        folder_with_model("{\"model_type\": \"qwen3_moe\"}",
                          EXPERT(0) ".weight:F32:64x256 " EXPERT(1) ".weight:F32:64x256");
    save(folder, "model.gguf", gguf_file(LLAMA_KEYS, "blk.0.ffn_down_exps.weight:F32:2x64x256"));
    save(folder, "imatrix", with_importance(gguf_file(IMATRIX, SUMS "2x256"), 2));
    save(folder, "vectors",
         with_importance(shard_file(EXPERT(0) ":F32:256 " EXPERT(1) ":F32:256"), 2));
    return folder;
}

/* The squared error in every 32nd column, from this one on. */
static double error_in_columns(struct path folder, const char *result, const char *module,
                               size_t first)
{
    SCOPED_BLOB source = load(folder, "model/model.safetensors");
    SCOPED_BLOB output = load(folder, result);
    SCOPED_BLOB name = {0};
    blob_printf(&name, "%s.weight", module);
    SCOPED_SHARD before;
    SCOPED_SHARD after;
    shard_open(&before, source);
    shard_open(&after, output);
    double sum = 0;
    for (size_t i = first; i < (size_t)ROWS * COLUMNS; i += 32)
        sum += pow(stored_float(&before, name.data, i) -
                       restored_weight(&after, module, COLUMNS, i / COLUMNS, i % COLUMNS),
                   2);
    return sum;
}

Test(importance, each_expert_spares_the_columns_of_its_own_row_from_either_kind_of_file)
{
    static const char *const schemes[] = {"W4A16", "W4A16_ASYM", "NVFP4A16"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        SCOPED_FOLDER folder = make_model();
        SCOPED_BLOB script = {0};
        blob_printf(&script,
                    "set -- --runtime vllm --scheme %s; $quantd convert model a \"$@\" "
                    "--importance imatrix &&"
                    "$quantd convert model b \"$@\" --importance vectors --isa scalar && cmp "
                    "a/model.safetensors b/model.safetensors",
                    schemes[i]);
        cr_assert_eq(run_in(folder, script.data), 0, "%s", schemes[i]);
        expect_in(folder, "said", "weighted by importance");
        expect_in(folder, "a/quantd_report.json", "\"importance\":\"used\",\"weighted_sqnr_db\":");
        const char *result = "a/model.safetensors";
        cr_expect_lt(error_in_columns(folder, result, EXPERT(0), 0),
                     error_in_columns(folder, result, EXPERT(0), 1) / 1.5, "%s", schemes[i]);
        cr_expect_lt(error_in_columns(folder, result, EXPERT(1), 1),
                     error_in_columns(folder, result, EXPERT(1), 0) / 1.5, "%s", schemes[i]);
    }
}

Test(importance, gguf_gains_too_and_names_no_path)
{
    static const char *const schemes[] = {"Q6_K", "Q5_K_M", "Q4_K_S", "IQ4_XS", "Q4_0"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        SCOPED_FOLDER folder = make_model();
        SCOPED_BLOB script = {0};
        blob_printf(&script,
                    "$quantd convert model.gguf a --scheme %s --importance $PWD/imatrix &&"
                    "$quantd convert model.gguf b --scheme %s --importance vectors --isa scalar",
                    schemes[i], schemes[i]);
        cr_assert_eq(run_in(folder, script.data), 0, "%s", schemes[i]);
        SCOPED_BLOB a = load(folder, "a");
        SCOPED_BLOB b = load(folder, "b");
        SCOPED_GGUF by_imatrix;
        SCOPED_GGUF by_vectors;
        gguf_open(&by_imatrix, a);
        gguf_open(&by_vectors, b);
        cr_expect(same_bytes(by_imatrix.data, by_vectors.data), "%s", schemes[i]);
        cr_expect(bytes_is(gguf_text(gguf_key(&by_imatrix, "quantize.imatrix.file")), "imatrix"));
        cr_expect(
            bytes_is(gguf_text(gguf_key(&by_imatrix, "quantize.imatrix.dataset")), "text.txt"));
        cr_expect_eq(gguf_integer(gguf_key(&by_imatrix, "quantize.imatrix.chunks_count"), 0), 7);
        struct answer report = {.body = load(folder, "a.quantd_report.json")};
        cr_expect_gt(figure_in(report, "weighted_sqnr_db"), figure_in(report, "sqnr_db") + 3, "%s",
                     schemes[i]);
        blob_free(&report.body);
    }
}

Test(importance, what_has_no_data_gets_the_search_without_it_and_the_report_says_so)
{
    SCOPED_FOLDER folder = make_model();
    struct blob file = with_importance(gguf_file(IMATRIX, SUMS "2x256"), 2);
    memset(file.data + file.size - sizeof(float[COLUMNS + 1]), 0, sizeof(float[COLUMNS + 1]));
    save(folder, "imatrix", file);
    cr_assert_eq(run_in(folder, "$quantd convert model plain --scheme W4A16 --method mse && "
                                "$quantd convert model new --scheme W4A16 --importance imatrix"),
                 0);
    expect_in(folder, "said", "no data for 1 of the tensors, and lacks some for 1 more");
    expect_in(folder, "new/quantd_report.json",
              "0.down_proj.weight\",\"shape\":[64,256],\"importance\":\"partial\"");
    expect_in(folder, "new/quantd_report.json",
              "1.down_proj.weight\",\"shape\":[64,256],\"importance\":\"none\"");
    cr_expect_eq(error_in_columns(folder, "new/model.safetensors", EXPERT(1), 0),
                 error_in_columns(folder, "plain/model.safetensors", EXPERT(1), 0));
}

static void expect_file_refused(struct blob file, const char *mention)
{
    SCOPED_FOLDER folder = make_model();
    save(folder, "bad", file);
    cr_expect_eq(run_in(folder, "$quantd convert model new --scheme W4A16 --importance bad"), 1,
                 "%s", mention);
    expect_in(folder, "said", mention);
    cr_expect_eq(run_in(folder, "$quantd convert model.gguf new --scheme Q4_K_M --importance bad"),
                 1, "%s", mention);
    expect_in(folder, "said", mention);
    expect_nothing_left(folder);
}

Test(importance, a_bad_file_is_refused_with_its_cause)
{
    expect_file_refused(with_importance(gguf_file(IMATRIX, SUMS "2x384"), 3),
                        "another model: 'blk.0.ffn_down_exps.weight.in_sum2' has 2 rows of 384");
    expect_file_refused(with_importance(gguf_file(IMATRIX, SUMS "1x256"), 1), "needs row 2");
    expect_file_refused(with_importance(gguf_file(IMATRIX, SUMS "3x256"), 3), "it has 3 experts");
    expect_file_refused(shard_file(EXPERT(0) ":U8:256"), "save it as float32");
    expect_file_refused(gguf_file(IMATRIX, "blk.0.attn_q.weight.in_sum2:F32:256"),
                        "it has 0 of the 1 matrices");
    expect_file_refused(
        with_importance(gguf_file(IMATRIX, "blk.5.a.weight.in_sum2:F32:8 " SUMS "2x256"), 2),
        "it has 6 layers");
    expect_file_refused(gguf_file(IMATRIX, SUMS "2x256"), "never negative");
    expect_file_refused(gguf_file(LLAMA_KEYS, SUMS "2x256"), "no importance matrix");
    struct blob file = with_importance(gguf_file(IMATRIX, SUMS "2x256"), 2), old = {0};
    memcpy(file.data + file.size - sizeof(float), &(float){NAN}, sizeof(float));
    expect_file_refused(file, "has NaN");
    blob_add(&old, "\1\0\0\0\23\0\0\0blk.0.attn_q.weight", 27);
    expect_file_refused(old, "it is cut off");
    struct blob text = {0};
    blob_printf(&text, "Some text to calibrate on.\n");
    expect_file_refused(text, "run `quantd measure");
}

#define DOWN(wrapper) wrapper "layers.0.mlp.down_proj"

/* The pairs are of a model's files, and of the modules that transformers makes of them. */
Test(importance, vectors_are_found_under_another_wrapper)
{
    static const char *const cases[][2] = {
        {DOWN("") ".weight:F32:64x256", DOWN("model.") ":F32:256"},
        {DOWN("language_model.model.") ".weight:F32:64x256",
         DOWN("model.language_model.") ":F32:256"},
        {DOWN("model.language_model.") ".weight:F32:64x256", DOWN("model.") ":F32:256"},
        {DOWN("backbone.") ".weight:F32:64x256", DOWN("model.") ":F32:256"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = folder_with_model("{\"model_type\": \"llama\"}", cases[i][0]);
        save(folder, "vectors", with_importance(shard_file(cases[i][1]), 1));
        cr_assert_eq(
            run_in(folder, "$quantd convert model new --scheme W4A16 --importance vectors"), 0,
            "%s", cases[i][0]);
        expect_in(folder, "new/quantd_report.json", "\"importance\":\"used\"");
    }
}

Test(importance, a_scheme_that_only_widens_refuses_it)
{
    SCOPED_FOLDER folder = make_model();
    cr_expect_eq(run_in(folder, "$quantd convert model new --scheme BF16 --importance vectors"), 1);
    expect_in(folder, "said", "leave out --importance");
}

/* The stack is read in several pieces, and those start in the middle of an expert. */
Test(importance, a_long_stack_gives_each_expert_its_own_row)
{
    SCOPED_FOLDER folder = temporary_folder();
    save(folder, "model", gguf_file(LLAMA_KEYS, "blk.0.ffn_down_exps.weight:F32:12x100x256"));
    save(folder, "imatrix", with_importance(gguf_file(IMATRIX, SUMS "12x256"), 12));
    cr_assert_eq(run_in(folder, "$quantd convert model new --scheme Q4_K_S --importance imatrix &&"
                                "$quantd convert new wide --scheme BF16"),
                 0);
    SCOPED_BLOB model = load(folder, "model");
    SCOPED_BLOB wide = load(folder, "wide");
    SCOPED_GGUF before;
    SCOPED_GGUF after;
    gguf_open(&before, model);
    gguf_open(&after, wide);
    for (size_t expert = 0; expert < 12; expert++) {
        double errors[32] = {0};
        for (size_t i = expert * 100 * COLUMNS; i < (expert + 1) * 100 * COLUMNS; i++) {
            float weight, restored = 0;
            memcpy(&weight, before.data.data + i * 4, 4);
            memcpy((char *)&restored + 2, after.data.data + i * 2, 2);
            errors[i % 32] += pow((double)(weight - restored), 2);
        }
        cr_expect_lt(errors[expert], errors[31] / 1.5, "expert %zu", expert);
    }
}

Test(importance, memory_does_not_grow_with_the_experts)
{
    enum { EXPERTS = 1200, WIDTH = 16384, BYTES = 2 * WIDTH };
    SCOPED_BLOB header = {0};
    for (int i = 0; i < EXPERTS; i++)
        blob_printf(&header,
                    "%c\"model.layers.0.mlp.experts.%d.down_proj.weight\":{\"dtype\":\"BF16\","
                    "\"shape\":[1,%d],\"data_offsets\":[%d,%d]}",
                    i ? ',' : '{', i, WIDTH, i * BYTES, (i + 1) * BYTES);
    blob_printf(&header, "}");
    struct blob shard = {0};
    blob_add(&shard, &(uint64_t){header.size}, sizeof(uint64_t));
    blob_add(&shard, header.data, header.size);
    SCOPED_FOLDER folder = make_model();
    save(folder, "model/model.safetensors", shard);
    save(folder, "vectors", with_importance(shard_file(EXPERT(0) ":F32:16384"), WIDTH / COLUMNS));
    SCOPED_BLOB script = {0};
    blob_printf(&script,
                "truncate -s +%d model/model.safetensors && $quantd convert model --dry-run "
                "--scheme W4A16 --importance vectors --threads 2",
                EXPERTS * BYTES);
    cr_assert_eq(run_in(folder, script.data), 0);
    expect_commands_stayed_small();
}

/* The old form: one entry with its name, calls and values, then the chunks and the text's name. */
static struct blob dat_file(void)
{
    static const char name[] = "blk.0.ffn_down_exps.weight";
    struct blob file = {0};
    blob_add(&file, (int32_t[]){1, sizeof name - 1}, sizeof(int32_t[2]));
    blob_add(&file, name, sizeof name - 1);
    blob_add(&file, (int32_t[]){1, 2 * COLUMNS}, sizeof(int32_t[2]));
    blob_add(&file, (float[2 * COLUMNS]){0}, sizeof(float[2 * COLUMNS]));
    file = with_importance(file, 2);
    blob_add(&file, (int32_t[]){7, 8}, sizeof(int32_t[2]));
    blob_add(&file, "text.txt", 8);
    return file;
}

Test(importance, a_flat_row_a_draft_layer_and_the_old_form_give_the_same_tensors)
{
    SCOPED_FOLDER folder = make_model();
    save(folder, "flat", with_importance(gguf_file(IMATRIX, SUMS "1x512"), 2));
    save(folder, "old", dat_file());
    save(folder, "draft",
         with_importance(
             gguf_file(IMATRIX, "blk.1.nextn.eh_proj.weight.in_sum2:F32:8 " SUMS "2x256"), 2));
    cr_expect_eq(run_in(folder, "for file in imatrix flat old draft; do "
                                "$quantd convert model.gguf $file.out --scheme Q4_K_S "
                                "--importance $file && tail -c 18000 $file.out >$file.end && "
                                "cmp $file.end imatrix.end || exit 1; done"),
                 0);
}

Test(importance, another_models_file_is_refused_by_a_scheme_that_does_not_search)
{
    SCOPED_FOLDER folder = make_model();
    save(folder, "bad", with_importance(gguf_file(IMATRIX, SUMS "3x256"), 3));
    cr_expect_eq(run_in(folder, "$quantd convert model.gguf new --scheme Q8_0 --importance bad"),
                 1);
    expect_in(folder, "said", "it has 3 experts");
}

Test(importance, the_worst_tensor_is_shown_though_it_has_no_importance)
{
    SCOPED_FOLDER folder = make_model();
    save(folder, "model.gguf",
         gguf_file(LLAMA_KEYS, "blk.0.ffn_down_exps.weight:F32:2x64x256 output.weight:F32:64x256"));
    cr_assert_eq(run_in(folder, "$quantd convert model.gguf new --scheme Q6_K --importance imatrix "
                                "--override output=Q4_0 | grep Worst"),
                 0);
    expect_in(folder, "said", "output.weight");
}
