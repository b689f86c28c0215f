/* Awkward folders: which files are read, copied or left out, and what a run leaves behind. */
#include <math.h>
#include <signal.h>

#include "tests/support/command.h"
#include "tests/support/expect_model.h"

#define LLAMA "{\"model_type\": \"llama\", \"tie_word_embeddings\": true}"
#define DOWN "model.layers.0.mlp.down_proj.weight"
#define CONVERT "$quantd convert model new --scheme W8A16 "
#define WRITE_INDEX(shard) \
    "echo '{\"weight_map\": {\"" DOWN "\": \"" shard "\"}}' >model/model.safetensors.index.json;"

static struct path make_llama(void)
{
    struct path folder = folder_with_model(LLAMA, DOWN ":BF16:8x128 lm_head.weight:BF16:8x128");
    save(folder, "mtp", shard_file("mtp.layers.0.mlp.down_proj.weight:BF16:8x128"));
    return folder;
}

Test(folders, files_that_loaders_need_are_kept_and_second_copies_are_named)
{
    static const struct {
        const char *preparation, *test_of_new, *said;
    } cases[] = {
        {"mkdir model/2_Dense; touch model/spk_dict.pt model/sparse_linear.pt "
         "model/2_Dense/pytorch_model.bin model/pytorch_model.bin",
         "ls spk_dict.pt sparse_linear.pt 2_Dense/pytorch_model.bin && ! ls pytorch_model.bin",
         "Left out of the folder: pytorch_model.bin\n"},
        {"cp mtp model/mtp.safetensors",
         "grep -q mtp.layers.0.mlp.down_proj.weight mtp.safetensors && grep -q '\"mtp.layers' "
         "config.json",
         "1 tensors converted"},
        {"cp -r model copy; cp -r copy model/original; cp -r copy model/checkpoint-200;"
         "$quantd convert copy model/earlier --scheme W8A8",
         "! ls */", "Left out of the folder: checkpoint-200/, earlier/, original/\n"},
        {"ln -s .. model/parent", "! ls parent", "Left out of the folder: parent/"},
        {"mkdir model/w; mv model/model.safetensors model/w/shard.safetensors;" WRITE_INDEX(
             "w/shard.safetensors"),
         "grep -q weight_packed w/shard.safetensors", "1 tensors converted"},
        {"mv model/model.safetensors model/real.safetensors; cp model/real.safetensors "
         "model/model.safetensors;"
         "sed -i 's/{/{\"transformers_weights\": \"real.safetensors\", /' model/config.json",
         "grep -q weight_packed real.safetensors && ! ls model.safetensors",
         "Left out of the folder: model.safetensors"},
        {"sed -i s/llama/mistral/ model/config.json; cp mtp model/consolidated.safetensors; touch "
         "model/params.json",
         "! ls params.json && ! ls consolidated.safetensors",
         "consolidated.safetensors, params.json"},
        {"echo {} >model/adapter_config.json", "! ls adapter_config.json",
         "Left out of the folder: adapter_config.json"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = make_llama();
        SCOPED_BLOB script = {0};
        blob_printf(&script, "{ %s\n} >/dev/null; " CONVERT "&& cd new && %s", cases[i].preparation,
                    cases[i].test_of_new);
        cr_expect_eq(run_in(folder, script.data), 0, "%s", cases[i].preparation);
        expect_in(folder, "said", cases[i].said);
    }
}

Test(folders, a_folder_that_would_mislead_a_loader_is_refused)
{
    static const char *const cases[][2] = {
        {"mv model/model.safetensors model/m-1-of-2.safetensors; cp mtp "
         "model/m-2-of-2.safetensors;" WRITE_INDEX("m-1-of-2.safetensors") "true",
         "m-2-of-2.safetensors is a shard that no index lists"},
        {"cp model/model.safetensors model/a.safetensors;" WRITE_INDEX("a.safetensors") "true",
         "has both model.safetensors"},
        {"rm model/*; cp mtp model/adapter_model.safetensors", "folder to --adapter"},
        {"mkdir outside; ln -s ../outside model/link", "link to a folder outside"},
        {"set -- --targets lm_head", "tied to the embedding"},
        {"set -- --override down_proj=W8A8", "override 'down_proj' matches no matrix"},
        {"set -- --override lm_head=W8A8", "override 'lm_head' matches no matrix"},
        {"sed -i 's/{/{\"quantization_config\": {\"quant_method\": \"awq\"}, /' model/config.json",
         "quant_method 'awq'"},
        {"set -- --model-type lama", "no family has the model_type 'lama'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = make_llama();
        SCOPED_BLOB script = {0};
        blob_printf(&script, "%s; " CONVERT "\"$@\"", cases[i][0]);
        cr_expect_eq(run_in(folder, script.data), 1, "%s", cases[i][0]);
        expect_in(folder, "said", cases[i][1]);
        expect_nothing_left(folder);
    }
}

Test(folders, the_group_size_is_the_largest_that_fits)
{
    SCOPED_FOLDER folder = folder_with_model(
        LLAMA, DOWN ":BF16:8x576 0.o_proj.weight:BF16:8x128 0.gate.weight:BF16:8x704");
    cr_expect_eq(run_in(folder, CONVERT), 0);
    expect_in(folder, "said", "Converted 50% of the layers' bytes, with group size 64,");
    expect_in(folder, "new/config.json", "\"group_size\":64");
}

/* Starts a run of some seconds on a sparse file of zeros, and waits until it writes. */
#define START_SLOW_RUN                                 \
    CONVERT "--method mse --isa scalar --threads 1 & " \
            "until ls .quantd-partial-*/model.safetensors; do sleep 0.02; done; "

static struct path make_slow_model(void)
{
    struct path folder = make_llama();
    save(folder, "model/model.safetensors",
         safetensors_file(
             "{\"" DOWN
             "\":{\"dtype\":\"F32\",\"shape\":[2048,4096],\"data_offsets\":[0,33554432]}}",
             bytes_of("")));
    cr_assert_eq(run_in(folder, "truncate -s +32M model/model.safetensors"), 0);
    return folder;
}

Test(folders, a_shard_that_is_replaced_during_the_run_is_refused)
{
    SCOPED_FOLDER folder = make_slow_model();
    cr_expect_eq(run_in(folder, START_SLOW_RUN
                        "kill -STOP $!; mv mtp model/model.safetensors; kill -CONT $!; wait $!"),
                 1);
    expect_in(folder, "said", "has changed during the run");
    expect_nothing_left(folder);
}

Test(folders, signals_keep_working_after_sigusr1)
{
    SCOPED_FOLDER folder = make_slow_model();
    cr_expect_eq(run_in(folder, START_SLOW_RUN "kill -USR1 $!; sleep 0.05; kill -TERM $!; wait $!"),
                 128 + SIGTERM);
    expect_nothing_left(folder);
}

Test(folders, the_next_run_removes_what_a_killed_one_left)
{
    SCOPED_FOLDER folder = make_slow_model();
    cr_expect_eq(run_in(folder,
                        START_SLOW_RUN "kill -KILL $!; wait $!; ls -d .quantd-partial-* && " CONVERT
                                       "&& rm -r new"),
                 0);
    expect_nothing_left(folder);
}

Test(folders, the_folder_is_synced_before_and_after_it_gets_its_name)
{
    SCOPED_FOLDER folder = make_llama();
    if (run_in(folder, "strace -o calls true"))
        cr_skip_test("strace is not installed, or may not trace");
    cr_assert_eq(
        run_in(folder,
               "ASAN_OPTIONS=detect_leaks=0 strace -fy -o calls -e trace=fsync,renameat2 " CONVERT),
        0);
    cr_expect_eq(run_in(folder, "grep -B1 renameat2 calls | grep 'fsync.*/.quantd-partial-[^/]*>'"),
                 0);
    cr_expect_eq(run_in(folder, "grep -A1 renameat2 calls | grep \"fsync.*<$PWD>\""), 0);
}

Test(folders, one_huge_weight_still_has_its_loss)
{
    SCOPED_FOLDER folder = make_llama();
    struct blob shard = shard_file(DOWN ":F32:8x128");
    memcpy(shard.data + shard.size - sizeof(float), &(float){1e25f}, sizeof(float));
    save(folder, "model/model.safetensors", shard);
    cr_expect_eq(run_in(folder, CONVERT), 0);
    expect_in(folder, "said", "SQNR:");
    expect_in(folder, "said", " dB  " DOWN);
}

Test(folders, there_may_be_more_shards_than_descriptors)
{
    enum { SHARDS = 300 };
    SCOPED_FOLDER folder = make_llama();
    struct blob index = {0};
    for (int i = 0; i < SHARDS; i++) {
        SCOPED_BLOB name = {0};
        SCOPED_BLOB tensor = {0};
        blob_printf(&name, "model/%d.safetensors", i);
        blob_printf(&tensor, "%d.o_proj.weight:BF16:1x128", i);
        save(folder, name.data, shard_file(tensor.data));
        blob_printf(&index, "%s\"%d.o_proj.weight\":\"%d.safetensors\"",
                    i ? "," : "{\"weight_map\":{", i, i);
    }
    blob_printf(&index, "}}");
    save(folder, "model/model.safetensors.index.json", index);
    cr_expect_eq(run_in(folder, "rm model/model.safetensors; ulimit -n 32; " CONVERT), 0);
    expect_in(folder, "said", "300 tensors converted");
}

Test(folders, a_scale_may_lie_in_another_shard_and_the_old_configuration_goes)
{
    SCOPED_FOLDER folder = folder_with_model(
        "{\"quantization_config\": {\"quant_method\": \"fp8\", \"weight_block_size\": [128, 128]}, "
        "\"a\": NaN,\n"
        " \"text_config\": {\"b\": 1.0, \"quantization_config\": {\"quant_method\": \"fp8\"}}}",
        "x:F32:1");
    SCOPED_BLOB stored = oracle_file("sources/", "fp8-blocks", ".safetensors");
    SCOPED_SHARD whole;
    shard_open(&whole, stored);
    save(folder, "model/m-1-of-2.safetensors",
         safetensors_file(
             "{\"" DOWN
             "\":{\"dtype\":\"F8_E4M3\",\"shape\":[130,160],\"data_offsets\":[0,20800]}}",
             shard_tensor(&whole, DOWN)));
    save(folder, "model/m-2-of-2.safetensors",
         safetensors_file(
             "{\"" DOWN "_scale_inv\":{\"dtype\":\"F32\",\"shape\":[2,2],\"data_offsets\":[0,16]}}",
             shard_tensor(&whole, DOWN "_scale_inv")));
    cr_assert_eq(
        run_in(
            folder,
            "rm model/model.safetensors; echo '{\"weight_map\": {\"" DOWN
            "\": \"m-1-of-2.safetensors\", \"" DOWN
            "_scale_inv\": \"m-2-of-2.safetensors\"}}' >model/model.safetensors.index.json;"
            "$quantd convert model new --scheme BF16 && $quantd convert new again --scheme W8A8"),
        0);
    SCOPED_BLOB got = load(folder, "new/m-1-of-2.safetensors");
    SCOPED_BLOB wanted = oracle_file("sources/", "fp8-blocks", ".BF16.safetensors");
    expect_same_tensors(got, wanted, "two shards");
    expect_in(folder, "new/config.json", "{ \"a\": NaN,\n \"text_config\": {\"b\": 1.0}}");
    expect_in(folder, "said", "1 tensors widened to bfloat16");
}

/* With 16 threads each keeps 1 MiB of transposed rows, so these matrices take several rounds. */
Test(folders, large_transposed_experts_do_not_depend_on_the_threads)
{
    SCOPED_FOLDER folder = folder_with_model("{\"model_type\": \"llama4\"}",
                                             "layers.0.experts.gate_up_proj:BF16:1x1100x2000 "
                                             "layers.0.experts.down_proj:BF16:1x1000x1100");
    cr_expect_eq(
        run_in(folder, "for n in 1 16; do $quantd convert model new$n --scheme W8A8 --threads $n &&"
                       "$quantd convert new$n back$n --scheme BF16 --threads $n || exit; done;"
                       "diff -r new1 new16 && diff -r back1 back16"),
        0);
}

Test(folders, a_shard_that_changes_and_gets_its_old_time_back_is_refused)
{
    SCOPED_FOLDER folder = make_slow_model();
    cr_expect_eq(run_in(folder, "shard=model/model.safetensors; touch -r $shard old;" START_SLOW_RUN
                                "kill -STOP $!; printf x | dd of=$shard bs=1 seek=999 conv=notrunc;"
                                "touch -r old $shard; kill -CONT $!; wait $!"),
                 1);
    expect_in(folder, "said", "has changed during the run");
}
