/* --size, and the commands that need llama.cpp's library where that is missing. */
#include "api/model/importance.h"
#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

enum { LAYERS = 12, COLUMNS = 256 };

static struct blob file_of_ones(const char *tensors, float **values)
{
    struct blob file = gguf_file("general.type=imatrix", tensors);
    SCOPED_GGUF opened;
    gguf_open(&opened, file);
    *values = (float *)(file.data + (opened.data.data - file.data));
    for (size_t i = 0; i < opened.data.size / sizeof **values; i++)
        (*values)[i] = 1;
    return file;
}

/* The matrices are alike, but for the sensitivity that `stats` gives to that of layer 5. */
static struct path make_model(float sensitivity)
{
    SCOPED_BLOB matrices = {0};
    SCOPED_BLOB figures = {0};
    for (int layer = 0; layer < LAYERS; layer++) {
        blob_printf(&matrices, "blk.%d.ffn_up.weight:F32:32x%d ", layer, COLUMNS);
        blob_printf(&figures,
                    "blk.%d.ffn_up.weight.in_sum2:F32:%d blk.%d.ffn_up.weight." SENSITIVITY_TENSOR
                    ":F32:1 ",
                    layer, COLUMNS, layer);
    }
    blob_printf(&matrices, "token_embd.weight:F32:16x96");
    struct path folder = temporary_folder();
    save(folder, "model", gguf_file(LLAMA_KEYS, matrices.data));
    float *values;
    struct blob stats = file_of_ones(figures.data, &values);
    values[5 * (COLUMNS + 8) + COLUMNS] = sensitivity; /* each tensor is padded to 8 floats */
    save(folder, "stats", stats);
    return folder;
}

static size_t size_of(struct path folder, const char *name)
{
    SCOPED_BLOB file = load(folder, name);
    return file.size;
}

static void expect_type(struct path folder, size_t layer, const char *types)
{
    SCOPED_BLOB file = load(folder, "new");
    SCOPED_GGUF got;
    gguf_open(&got, file);
    const char *type = got.header.index.entries[layer].type_name;
    cr_expect(is_one_of_words(bytes_of(type), types), "layer %zu is %s", layer, type);
}

Test(size, the_file_fills_its_size_and_is_the_same_on_every_cpu)
{
    for (size_t size = 47001; size < 95000; size += 7919) {
        SCOPED_FOLDER folder = make_model(1);
        SCOPED_BLOB script = {0};
        blob_printf(&script,
                    "set -- --size %zu %s; $quantd convert model new \"$@\" && "
                    "$quantd convert model again \"$@\" --isa scalar --threads 1 && cmp new again",
                    size, size % 2 ? "--importance stats" : "");
        cr_assert_eq(run_in(folder, script.data), 0, "%zu", size);
        cr_expect_leq(size_of(folder, "new"), size);
        cr_expect_geq(size_of(folder, "new"), size * 98 / 100);
    }
}

Test(size, the_sensitive_matrix_gets_the_bits)
{
    SCOPED_FOLDER folder = make_model(1e4f);
    cr_assert_eq(run_in(folder, "$quantd convert model new --size 48K --importance stats"), 0);
    for (size_t layer = 0; layer < LAYERS; layer++)
        expect_type(folder, layer, layer == 5 ? "Q8_0" : "IQ2_S Q2_K IQ3_XXS IQ3_S Q3_K IQ4_XS");
}

/* Some layers of real models have such a column, and lose much in 2 bits all the same. */
Test(size, a_column_with_nearly_all_importance_does_not_cost_its_matrix_bits)
{
    SCOPED_FOLDER folder = make_model(1);
    SCOPED_BLOB sums = {0};
    for (int layer = 0; layer < LAYERS; layer++)
        blob_printf(&sums, "blk.%d.ffn_up.weight.in_sum2:F32:%d ", layer, COLUMNS);
    float *values;
    struct blob plain = file_of_ones(sums.data, &values);
    values[(size_t)5 * COLUMNS] = 1e7f;
    save(folder, "plain", plain);
    cr_assert_eq(run_in(folder, "$quantd convert model new --size 56K --importance plain"), 0);
    expect_type(folder, 5, "IQ4_XS Q4_K Q5_K Q6_K");
}

Test(size, overrides_and_ignored_tensors_hold_and_parts_count_together)
{
    SCOPED_FOLDER folder = make_model(1e4f);
    cr_assert_eq(
        run_in(
            folder,
            "set -- --size 90K --importance stats --ignore blk.0.ffn_up --override "
            "blk.5.ffn_up=Q2_K;"
            "$quantd convert model new \"$@\" && $quantd convert model part \"$@\" --split 9K && "
            "cat part-* >parts"),
        0);
    expect_type(folder, 0, "F32");
    expect_type(folder, 5, "Q2_K");
    cr_expect_leq(size_of(folder, "new"), 90 << 10);
    cr_expect_leq(size_of(folder, "parts"), 90 << 10);
}

Test(size, a_large_size_gives_q8_0)
{
    SCOPED_FOLDER folder = make_model(1);
    cr_expect_eq(run_in(folder, "$quantd convert model a --size 1G && $quantd convert model b "
                                "--scheme Q8_0 && cmp a b"),
                 0);
}

Test(size, a_size_that_cannot_be_reached_is_refused_with_the_least_that_can)
{
    SCOPED_FOLDER folder = make_model(1);
    cr_expect_eq(run_in(folder, "$quantd convert model new --size 9K"), 1);
    expect_in(folder, "said", "or less with --importance");
    expect_nothing_left(folder);
    cr_expect_eq(run_in(folder, "least=$($quantd convert model new --size 9K 2>&1 | sed 's/.* is "
                                "\\([0-9]*\\),.*/\\1/');"
                                "! $quantd convert model new --size $((least - 1)) && $quantd "
                                "convert model new --size $least && "
                                "test $(wc -c <new) = $least"),
                 0);
}

Test(size, a_mistake_is_refused_by_name)
{
    SCOPED_FOLDER folder = make_model(-1);
    cr_expect_eq(run_in(folder, "$quantd convert model new --size 48K --importance stats"), 1);
    expect_in(folder, "said", "run quantd measure again");
    cr_expect_eq(run_in(folder, "$quantd convert model new --size 48K --scheme Q4_0"), 2);
    expect_in(folder, "said", "takes the place of --scheme");
    cr_expect_eq(run_in(folder, "$quantd convert model new --size 0"), 2);
    expect_in(folder, "said", "--size must be");
    expect_nothing_left(folder);
}

Test(size, measure_and_compare_say_how_to_get_their_program)
{
    SCOPED_FOLDER folder = temporary_folder();
    cr_expect_eq(run_in(folder, "cp $quantd alone && ./alone measure model new --text text"), 1);
    expect_in(folder, "said", "deploy/build.sh --with-llama");
    cr_expect_eq(run_in(folder, "./alone compare model new --text text"), 1);
    expect_in(folder, "said", "deploy/build.sh --with-llama");
}
