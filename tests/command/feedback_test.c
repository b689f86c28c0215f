/* --importance with directions, in both containers. */
#include <math.h>

#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

enum { ROWS = 44, COLUMNS = 2048, DIRECTIONS = 64 };
#define MATRIX "blk.0.ffn_down.weight"
#define SUMS MATRIX ".in_sum2:F32:2048"

/* All inputs have one size, and this correlation to the first direction. */
static struct blob statistics(const char *tensors, float correlation)
{
    struct blob file = gguf_file("general.type=imatrix", tensors);
    SCOPED_GGUF opened;
    gguf_open(&opened, file);
    float *values = (float *)(file.data + (opened.data.data - file.data));
    for (size_t i = 0; i < opened.data.size / sizeof *values; i++)
        values[i] = i < COLUMNS ? 1 : i % DIRECTIONS ? 0 : correlation;
    return file;
}

static struct path make_model(float correlation)
{
    struct path folder = folder_with_model("{\"model_type\": \"llama\"}",
                                           "model.layers.0.mlp.down_proj.weight:BF16:44x2048");
    save(folder, "model.gguf", gguf_file(LLAMA_KEYS, MATRIX ":BF16:44x2048"));
    save(folder, "plain", statistics(SUMS, 0));
    save(folder, "stats", statistics(SUMS " " MATRIX ".directions:F32:2048x64", correlation));
    return folder;
}

/* Each file ends with the matrix, in bfloat16. */
static double value_at(struct blob file, size_t index)
{
    float value = 0;
    memcpy((char *)&value + 2, file.data + file.size - 2 * ((size_t)ROWS * COLUMNS - index), 2);
    return value;
}

/* What the errors cost if all inputs are the same. */
static double squared_row_sums(struct path folder, const char *source, const char *result)
{
    SCOPED_BLOB before = load(folder, source);
    SCOPED_BLOB after = load(folder, result);
    double total = 0;
    for (size_t row = 0; row < ROWS; row++) {
        double sum = 0;
        for (size_t i = row * COLUMNS; i < (row + 1) * COLUMNS; i++)
            sum += value_at(before, i) - value_at(after, i);
        total += sum * sum;
    }
    return total;
}

Test(feedback, errors_cancel_along_a_direction_alike_on_every_cpu)
{
    FOR_EACH_WORD (
        scheme,
        "W4A16 W4A16_ASYM NVFP4A16 MXFP4A16 Q2_K Q3_K Q4_K Q5_0 Q4_1 IQ4_NL IQ4_XS IQ3_S IQ2_XS") {
        SCOPED_FOLDER folder = make_model(0.95f);
        struct quotation name = as_string(scheme);
        bool is_gguf = !strstr(name.text, "A16");
        SCOPED_BLOB script = {0};
        blob_printf(&script,
                    "run() { out=$1; shift; $quantd convert %s $out.new --scheme %s%s \"$@\" && "
                    "$quantd convert $out.new $out --scheme BF16; };"
                    "run a --importance plain && run b --importance stats && run c --importance "
                    "stats --isa scalar --threads 1 && diff -r b c",
                    is_gguf ? "model.gguf" : "model",
                    is_gguf ? "Q4_K_S --override blk.0.ffn_down=" : "", name.text);
        cr_assert_eq(run_in(folder, script.data), 0, "%s", name.text);
        expect_in(folder, "said", "improves predictions, is in 1 of the tensors");
        if (is_gguf) {
            SCOPED_BLOB file = load(folder, "b.new");
            SCOPED_GGUF got;
            gguf_open(&got, file);
            cr_expect_eq(gguf_integer(gguf_key(&got, "quantize.imatrix.entries_count"), 0), 1);
        }
        const char *source = is_gguf ? "model.gguf" : "model/model.safetensors";
        cr_expect_lt(squared_row_sums(folder, source, is_gguf ? "b" : "b/model.safetensors"),
                     squared_row_sums(folder, source, is_gguf ? "a" : "a/model.safetensors") / 2,
                     "%s", name.text);
    }
}

Test(feedback, directions_of_zeros_change_no_weight_and_nor_do_any_in_six_bits)
{
    SCOPED_FOLDER zeros = make_model(0);
    cr_expect_eq(run_in(zeros, "for file in plain stats; do $quantd convert model $file.new "
                               "--scheme W4A16_ASYM --importance $file; done;"
                               "cmp plain.new/model.safetensors stats.new/model.safetensors"),
                 0);
    SCOPED_FOLDER folder = make_model(0.9f);
    cr_expect_eq(run_in(folder,
                        "for file in plain stats; do $quantd convert model.gguf $file.new --scheme "
                        "Q6_K --importance $file; done;"
                        "tail -c 70000 plain.new >end && tail -c 70000 stats.new | cmp - end"),
                 0);
}

Test(feedback, damaged_directions_are_refused)
{
    static const struct {
        const char *tensors;
        float correlation;
        const char *mention;
    } cases[] = {
        {SUMS " " MATRIX ".directions:F32:1024x64", 0, "must have 2048 rows of 64"},
        {SUMS " " MATRIX ".directions:F32:2048x32", 0, "must have 2048 rows of 64"},
        {SUMS " " MATRIX ".directions:F32:2048x64", NAN, "has NaN"},
        {SUMS " " MATRIX ".directions:F32:2048x64", 1.5f, "more than a whole correlation"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = make_model(0);
        save(folder, "stats", statistics(cases[i].tensors, cases[i].correlation));
        cr_expect_eq(run_in(folder, "$quantd convert model new --scheme W4A16 --importance stats"),
                     1);
        expect_in(folder, "said", cases[i].mention);
        expect_nothing_left(folder);
    }
}
