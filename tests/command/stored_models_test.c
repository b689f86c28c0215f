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
    } models[] = {{"0.2.0/W4A16", 17},
                  {"0.2.0/FP8_DYNAMIC", 30},
                  {"0.3.0/W4A16_ASYM", 18},
                  {"0.3.0/NVFP4A16", 19},
                  {"0.3.0/W8A8", 39}};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        SCOPED_FOLDER folder = temporary_folder();
        cr_assert_eq(shell("cp -r " MODELS "%s %s/old", models[i].name, folder.text), 0);
        cr_assert_eq(run_in(folder, "chmod u+w old && $quantd convert old new --scheme BF16"), 0,
                     "%s", models[i].name);
        expect_near_source(folder, models[i].name, models[i].least_sqnr_db);
    }
}

/* The other file is what llama-quantize widened it to. */
Test(stored, a_gguf_file_of_0_3_0_widens_as_in_llama_cpp)
{
    SCOPED_FOLDER folder = temporary_folder();
    cr_assert_eq(shell("cp " MODELS "0.3.0/Q4_K_M.* %s", folder.text), 0);
    cr_expect_eq(run_in(folder, "$quantd convert Q4_K_M.gguf new.gguf --scheme BF16 && "
                                "tail -c 4096 new.gguf | cmp - Q4_K_M.last-bytes"),
                 0);
}
