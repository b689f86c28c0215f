/* Models that each release wrote. They never change, and every later release must widen them. */
#include <math.h>

#include "tests/support/command.h"
#include "tests/support/dequantize.h"
#include "tests/support/model.h"

#define MODELS SOURCE_DIR "/tests/stored/"

static void expect_near_source(struct path folder, const char *scheme, double least_sqnr_db)
{
    SCOPED_BLOB source_file = read_file(MODELS "source/model.safetensors");
    SCOPED_BLOB widened_file = load(folder, "new/model.safetensors");
    SCOPED_SHARD source;
    SCOPED_SHARD widened;
    shard_open(&source, source_file);
    shard_open(&widened, widened_file);
    const char *name = "model.layers.0.self_attn.o_proj.weight";
    double signal = 0, error = 0;
    for (size_t i = 0; i < (size_t)8 * 256; i++) {
        double weight = stored_float(&source, name, i);
        signal += weight * weight;
        error += pow(weight - stored_float(&widened, name, i), 2);
    }
    cr_expect_gt(10 * log10(signal / error), least_sqnr_db, "%s", scheme);
}

Test(stored, folders_of_each_release_widen_to_their_source)
{
    static const struct {
        const char *name;
        double least_sqnr_db;
    } models[] = {{"0.2.0/W4A16", 17},    {"0.2.0/FP8_DYNAMIC", 30}, {"0.3.0/W4A16_ASYM", 18},
                  {"0.3.0/NVFP4A16", 19}, {"0.3.0/W8A8", 39},        {"0.4.0/W4A16", 17}};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        SCOPED_FOLDER folder = temporary_folder();
        cr_assert_eq(shell("cp -r " MODELS "%s %s/old", models[i].name, folder.text), 0);
        cr_assert_eq(run_in(folder, "chmod u+w old && $quantd convert old new --scheme BF16"), 0,
                     "%s", models[i].name);
        expect_near_source(folder, models[i].name, models[i].least_sqnr_db);
    }
}

/* The other file is the end of what llama-quantize or the gguf package widened it to. */
Test(stored, gguf_files_of_each_release_widen_as_in_llama_cpp)
{
    FOR_EACH_WORD (name, "0.3.0/Q4_K_M 0.4.0/Q2_K 0.4.0/IQ3_S") {
        SCOPED_FOLDER folder = temporary_folder();
        cr_assert_eq(shell("cp " MODELS "%s.* %s", as_string(name).text, folder.text), 0);
        cr_expect_eq(run_in(folder, "$quantd convert *.gguf new --scheme BF16 && tail -c 4096 new "
                                    "| cmp - *.last-bytes"),
                     0, "%s", as_string(name).text);
    }
}

Test(stored, a_measurement_of_0_4_0_still_guides_a_size_and_error_feedback)
{
    SCOPED_FOLDER folder = temporary_folder();
    cr_assert_eq(shell("cp " MODELS "0.4.0/*.gguf %s", folder.text), 0);
    cr_assert_eq(
        run_in(folder, "$quantd convert measured.gguf new --size 28K --importance stats.gguf"), 0);
    expect_in(folder, "said", "Error feedback");
    expect_in(folder, "new.quantd_report.json", "\"importance\":\"used\"");
}
