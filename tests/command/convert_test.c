/* The real binary on real folders. Shell text runs in a new folder that holds `model`. */
#include <signal.h>

#include "tests/support/command.h"
#include "tests/support/expect.h"
#include "tests/support/model.h"

#define INDEX "model/model.safetensors.index.json"
#define FIRST \
    "0.gate_proj.weight:BF16:8x128 embed.weight:BF16:300x1024 0.o_proj.weight:F32:1000x256"
#define SECOND "0.up_proj.weight:BF16:8x128 0.norm.weight:F32:128"

/* Laid out as the hub's cache is, with links to files that have no names of their own. */
static struct path make_model(void)
{
    struct path folder = temporary_folder();
    cr_assert_eq(
        run_in(
            folder,
            "mkdir -p blobs model/.git model/1_Pooling; cd model; ln -s ../blobs/1 "
            "a.safetensors; ln -s ../blobs/2 b.safetensors;"
            "printf '{\"rope\": 1.0, \"limit\": Infinity}\\r\\n' >config.json; echo words "
            ">tokenizer.json; echo {} >1_Pooling/config.json; touch .git/HEAD pytorch_model.bin;"
            "echo '{\"metadata\": {\"total_size\": 1, \"total_parameters\": 7}, \"weight_map\": "
            "{\"0.o_proj.weight\": \"a.safetensors\", \"0.up_proj.weight\": \"b.safetensors\"}}' "
            ">../" INDEX),
        0);
    save(folder, "blobs/1", shard_file(FIRST));
    save(folder, "blobs/2", shard_file(SECOND));
    return folder;
}

Test(convert, writes_the_routes_shards_and_keeps_the_rest_of_the_folder)
{
    SCOPED_FOLDER folder = make_model();
    cr_assert_eq(run_in(folder, "$quantd convert model new/ --scheme W4A16_ASYM --group-size 64 "
                                "--ignore typo --threads 3"),
                 0);
    expect_in(folder, "said",
              "3 tensors converted and 2 copied\nConverted 100% of the layers' bytes, with group "
              "size 64, for vLLM and transformers\nSQNR:");
    expect_in(folder, "said", "no module matches 'typo'");
    SCOPED_BLOB input = shard_file(FIRST);
    SCOPED_BLOB output = load(folder, "new/a.safetensors");
    expect_bytes((struct call){"quantize_checkpoint?scheme=W4A16_ASYM&group_size=64",
                               .body = blob_bytes(input)},
                 blob_bytes(output));
    expect_in(folder, "new/config.json",
              "{\"rope\": 1.0, \"limit\": Infinity,\n  \"quantization_config\": {\"quant_method\"");
    expect_in(folder, "new/model.safetensors.index.json", "\"total_parameters\": 7,");
    expect_in(folder, "new/model.safetensors.index.json",
              "\"0.up_proj.weight_zero_point\": \"b.safetensors\"");
    expect_in(folder, "new/quantd_report.json",
              "\"0.o_proj.weight\",\"shape\":[1000,256],\"converted\":true");
    cr_assert_eq(run_in(folder, "cd new; find . -type f | LC_ALL=C sort | xargs"), 0);
    expect_in(folder, "said",
              "./1_Pooling/config.json ./a.safetensors ./b.safetensors ./config.json "
              "./model.safetensors.index.json ./quantd_report.json ./tokenizer.json\n");
}

Test(convert, a_fused_set_shares_its_global_scale_across_shards)
{
    SCOPED_FOLDER folder = make_model();
    cr_assert_eq(run_in(folder, "$quantd convert model new --scheme nvfp4a16"), 0);
    SCOPED_BLOB both = shard_file(FIRST " " SECOND);
    SCOPED_ANSWER together =
        succeed((struct call){"quantize_checkpoint?scheme=NVFP4A16", .body = blob_bytes(both)});
    SCOPED_SHARD wanted;
    shard_open(&wanted, together.body);
    size_t count = 0;
    for (int i = 0; i < 2; i++) {
        SCOPED_BLOB file = load(folder, i ? "new/b.safetensors" : "new/a.safetensors");
        SCOPED_SHARD got;
        shard_open(&got, file);
        for (const struct entry *e = got.header.index.entries;
             e < got.header.index.entries + got.header.index.count; e++)
            cr_expect(same_bytes(shard_tensor(&got, e->name), shard_tensor(&wanted, e->name)), "%s",
                      e->name);
        count += got.header.index.count;
    }
    cr_expect(count == wanted.header.index.count && count == 3 * 3 + 2, "%zu tensors", count);
}

Test(convert, a_dry_run_writes_nothing)
{
    SCOPED_FOLDER folder = make_model();
    cr_expect_eq(run_in(folder, "$quantd convert model new --scheme W8A8 --dry-run"), 0);
    expect_in(folder, "said", "Worst:");
    expect_nothing_left(folder);
}

Test(convert, each_fault_is_named_and_leaves_nothing)
{
    static const char *const faults[][2] = {
        {"printf 'version https://git-lfs.github.com/spec/v1\\noid' >blobs/2",
         "b.safetensors: this is a Git LFS pointer"},
        {"rm model/*.safetensors*", "only weights in another format such as .bin"},
        {"rm blobs/2", "'b.safetensors', which the index lists, is missing"},
        {"sed -i 's,\"b.safe,\"../blobs/b.safe,' " INDEX, "points outside the folder"},
        {"sed -i s/0.o_proj/9.o_proj/ " INDEX, "'9.o_proj.weight', which no shard has"},
        {"rm " INDEX, "has shards but no"},
        {"truncate -s -1 blobs/1", "a.safetensors: it is cut off"},
        {"printf x | dd of=blobs/2 bs=1 seek=8 conv=notrunc",
         "b.safetensors: the safetensors header is not valid JSON"},
        {"truncate -s -4 blobs/1; printf '\\377\\377\\377\\177' >>blobs/1",
         "'0.o_proj.weight' is NaN or infinite at row 999"},
        {"rm model/config.json", "has no config.json"},
        {"echo '{\"quantization_config\": {}}' >model/config.json", "quantized already"},
        {"rm -r model", "not a folder"},
        {"ln -s nowhere model/vocab.txt", "vocab.txt is a broken link"},
        {"set -- --ignore re:0", "nothing to convert"},
        {"set -- --ignore 0.up_proj", "fuses it with '0.gate_proj.weight'; ignore all of that set, "
                                      "or none (the option is --ignore)"},
        {"ulimit -f 100", "cannot write new/a.safetensors: File too large"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        SCOPED_FOLDER folder = make_model();
        SCOPED_BLOB script = {0};
        blob_printf(&script, "%s; $quantd convert model new --scheme W4A16 \"$@\"", faults[i][0]);
        cr_expect_eq(run_in(folder, script.data), 1, "%s", faults[i][0]);
        expect_in(folder, "said", faults[i][1]);
        expect_nothing_left(folder);
    }
}

Test(convert, a_mistake_in_the_command_is_named)
{
    static const char *const mistakes[][2] = {
        {"model new", "scheme is required"},
        {"model --scheme W4A16", "two folders"},
        {"model new --scheme W4", "one of FP8_DYNAMIC"},
        {"model blobs --scheme W4A16", "blobs exists already"},
        {"model no/new --scheme W4A16", "cannot make no/new"}};
    SCOPED_FOLDER folder = make_model();
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        SCOPED_BLOB script = {0};
        blob_printf(&script, "$quantd convert %s", mistakes[i][0]);
        cr_expect_eq(run_in(folder, script.data), i < 3 ? 2 : 1, "%s", mistakes[i][0]);
        expect_in(folder, "said", mistakes[i][1]);
    }
}

Test(convert, a_full_disk_leaves_nothing)
{
    SCOPED_FOLDER folder = make_model();
    if (run_in(folder, "mkdir disk; unshare -rm mount -t tmpfs none disk"))
        cr_skip_test("a small file system needs a mount namespace");
    cr_expect_eq(
        run_in(folder, "unshare -rm sh -c \"mount -t tmpfs -o size=300k none disk; $quantd convert "
                       "model disk/new --scheme W8A8; echo status \\$? left: \\$(ls -A disk).\""),
        0);
    expect_in(folder, "said", "No space left on device\nstatus 1 left: .");
}

Test(convert, an_interruption_leaves_nothing)
{
    SCOPED_FOLDER folder = make_model();
    /* A sparse file of zeros, which is minutes of work for these options. */
    save(folder, "model/model.safetensors",
         safetensors_file("{\"0.o_proj.weight\":{\"dtype\":\"F32\",\"shape\":[65536,4096],\"data_"
                          "offsets\":[0,1073741824]}}",
                          bytes_of("")));
    cr_expect_eq(run_in(folder, "rm " INDEX " model/[ab].safetensors; truncate -s +1G "
                                "model/model.safetensors; $quantd convert model "
                                "new --scheme W4A16 --method mse --isa scalar --threads 1 &"
                                "until ls .quantd-partial-*/model.safetensors; do sleep 0.05; "
                                "done; kill -INT $!; wait $!"),
                 128 + SIGINT);
    expect_in(folder, "said", "interrupted");
    expect_nothing_left(folder);
}

Test(convert, a_matrix_that_does_not_fit_its_override_is_told_of_another)
{
    SCOPED_FOLDER folder = folder_with_model("{\"model_type\": \"llama\"}",
                                             "model.layers.0.mlp.down_proj.weight:F32:8x48");
#define WITH_OVERRIDE "$quantd convert model new --scheme W8A8 --override 're:.*down_proj'="
    cr_expect_eq(run_in(folder, WITH_OVERRIDE "W4A16"), 1);
    expect_in(folder, "said", "use --override PATTERN=FP8_DYNAMIC");
    cr_expect_eq(run_in(folder, WITH_OVERRIDE "FP8_DYNAMIC"), 0);
}

Test(convert, a_message_names_the_cause_and_not_another_tool)
{
    static const char *const cases[][3] = {
        {"model.layers.0.mlp.up_proj.base_layer.weight", "new", "merge_and_unload"},
        {"_orig_mod.model.layers.0.mlp.up_proj.weight", "new", "torch.compile"},
        {"v_head.summary.weight", "new", "pretrained_model"},
        {"model.layers.0.mlp.up_proj.weight", "-", "cannot write to standard output"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = temporary_folder();
        SCOPED_BLOB tensors = {0};
        SCOPED_BLOB script = {0};
        blob_printf(&tensors, "%s:F32:32x32", cases[i][0]);
        save(folder, "model/model.safetensors", shard_file(tensors.data));
        cr_assert_eq(
            shell("cp " SOURCE_DIR "/tests/oracle/gguf/llama3/*.json %s/model", folder.text), 0);
        blob_printf(&script, "$quantd convert model %s --scheme Q8_0", cases[i][1]);
        cr_expect_neq(run_in(folder, script.data), 0);
        expect_in(folder, "said", cases[i][2]);
    }
}

Test(convert, an_empty_quant_method_and_modelopts_fp8_are_read)
{
    static const char *const methods[] = {"\"\"", "\"modelopt\", \"quant_algo\": \"FP8\""};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        SCOPED_BLOB config = {0};
        blob_printf(&config,
                    "{\"model_type\": \"llama\", \"quantization_config\": {\"quant_method\": %s}}",
                    methods[i]);
        SCOPED_FOLDER folder =
            folder_with_model(config.data, "model.layers.0.mlp.up_proj.weight:F32:4x128");
        cr_expect_eq(run_in(folder, "$quantd convert model new --scheme W4A16"), 0, "%s",
                     methods[i]);
    }
}
