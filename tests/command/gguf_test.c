/* The command on GGUF files. */
#include <math.h>
#include <stdio.h>

#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

#define FIRST "token_embd.weight:BF16:300x256 blk.0.attn_norm.weight:F32:256 "
#define SECOND "blk.0.ffn_down.weight:F16:300x512 blk.0.ffn_up.weight:F32:700x96"

Test(gguf_command, whole_or_split_and_on_any_threads_it_gives_the_routes_bytes)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_BLOB whole = gguf_file(LLAMA_KEYS, FIRST SECOND);
    save(folder, "whole", gguf_file(LLAMA_KEYS, FIRST SECOND));
    save(folder, "m-00001-of-00002.gguf",
         gguf_file(LLAMA_KEYS "split.no=0 split.count=2 split.tensors.count=4", FIRST));
    save(folder, "m-00002-of-00002.gguf", gguf_file("split.no=1 split.count=2", SECOND));
    static const char *const schemes[] = {"Q4_K_M", "IQ4_XS", "BF16"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        SCOPED_BLOB script = {0};
        blob_printf(&script,
                    "rm -f [ab]; $quantd convert whole a --scheme %s --threads 1 --isa scalar &&"
                    "$quantd convert m-00001* b --scheme %s --threads 5 && cmp a b",
                    schemes[i], schemes[i]);
        cr_assert_eq(run_in(folder, script.data), 0, "%s", schemes[i]);
        SCOPED_BLOB got = load(folder, "b");
        SCOPED_ANSWER answer = converted(whole, "scheme=", schemes[i]);
        cr_expect(same_bytes(blob_bytes(got), blob_bytes(answer.body)), "%s", schemes[i]);
    }
    expect_in(folder, "b.quantd_report.json", "\"type\":\"BF16\"");
    static const char *const faults[][2] = {
        {"set -- m-00002*", "name the first"},
        {"head -c 9999 whole >cut.gguf; set -- cut.gguf", "cut.gguf: it is cut off"},
        {"cat whole whole >long; set -- long", "is too long"},
        {"echo 'version https://git-lfs.github.com' >lfs.gguf; set -- lfs.gguf", "Git LFS pointer"},
        {"ulimit -f 20; set -- whole", "File too large"},
        {"rm m-00002*; set -- m-00001*", "m-00002-of-00002.gguf: No such file"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        SCOPED_BLOB script = {0};
        blob_printf(&script, "%s; $quantd convert \"$@\" new.gguf --scheme Q8_0", faults[i][0]);
        cr_expect_eq(run_in(folder, script.data), 1, "%s", faults[i][0]);
        expect_in(folder, "said", faults[i][1]);
        expect_nothing_left(folder);
    }
}

Test(gguf_command, a_hundred_thousand_tensors_take_under_64_mib)
{
    enum { TENSORS = 100000 };
    static const char preamble[] = "GGUF\3\0\0\0\xa0\x86\1\0\0\0\0\0\1\0\0\0\0\0\0\0"
                                   "\24\0\0\0\0\0\0\0general.architecture\10\0\0\0"
                                   "\5\0\0\0\0\0\0\0llama";
    struct blob file = {0};
    blob_add(&file, preamble, sizeof preamble - 1);
    for (uint64_t i = 0; i < TENSORS; i++) {
        char name[32];
        uint64_t length = (uint64_t)snprintf(name, sizeof name, "blk.%d.ffn_up.weight", (int)i);
        blob_add(&file, &length, sizeof length);
        blob_add(&file, name, length);
        blob_add(&file, &(uint32_t){2}, sizeof(uint32_t));
        blob_add(&file, (uint64_t[]){32, 2}, sizeof(uint64_t[2]));
        blob_add(&file, &(uint32_t){0}, sizeof(uint32_t));
        blob_add(&file, &(uint64_t){i * sizeof(float[2][32])}, sizeof(uint64_t));
    }
    SCOPED_FOLDER folder = temporary_folder();
    save(folder, "model", file);
    cr_assert_eq(run_in(folder, "truncate -s %32 model && truncate -s +25600000 model && "
                                "$quantd convert model new --scheme Q8_0 --threads 2"),
                 0);
    expect_commands_stayed_small();
}

#define Q8_0 " new --scheme Q8_0"

static void expect_type(struct path folder, const char *tensor, const char *type)
{
    SCOPED_BLOB file = load(folder, "new");
    SCOPED_GGUF got;
    gguf_open(&got, file);
    cr_expect_str_eq(gguf_entry(&got, tensor)->type_name, type, "%s", tensor);
}

Test(gguf_command, projectors_and_a_text_models_towers_stay_as_floats)
{
    SCOPED_FOLDER folder = temporary_folder();
#define TOWER "mm.input_projection.weight:F16:4x256 v.blk.0.ffn_down.weight:F16:4x256 "
    save(folder, "mmproj", gguf_file("general.architecture=clip general.type=mmproj", TOWER));
    cr_assert_eq(run_in(folder, "$quantd convert mmproj" Q8_0), 0);
    expect_type(folder, "mm.input_projection.weight", "F16");
    expect_type(folder, "v.blk.0.ffn_down.weight", "Q8_0");
    /* The last layer's ffn_down gets more bits, if the tower's has not taken its place. */
    save(folder, "both", gguf_file(LLAMA_KEYS, TOWER "blk.0.ffn_down.weight:F16:4x256"));
    cr_assert_eq(run_in(folder, "rm new*; $quantd convert both new --scheme Q4_K_M"), 0);
    expect_type(folder, "mm.input_projection.weight", "F16");
    expect_type(folder, "v.blk.0.ffn_down.weight", "F16");
    expect_type(folder, "blk.0.ffn_down.weight", "Q6_K");
}

Test(gguf_command, experts_that_were_published_in_mxfp4_are_copied)
{
    enum { MXFP4 = 39, BLOCKS = 64, BLOCK_BYTES = 17 };
#define EXPERTS "blk.0.ffn_down_exps.weight"
    struct blob file =
        gguf_file(LLAMA_KEYS, "blk.0.attn_q.weight:F32:8x256 " EXPERTS ":F32:4x2x256");
    char *name = memmem(file.data, file.size, EXPERTS, strlen(EXPERTS));
    name[strlen(EXPERTS) + sizeof(uint32_t) + sizeof(uint64_t[3])] = MXFP4;
    file.size -= BLOCKS * (sizeof(float[32]) - BLOCK_BYTES);
    char experts[BLOCKS * BLOCK_BYTES];
    memcpy(experts, file.data + file.size - sizeof experts, sizeof experts);
    SCOPED_FOLDER folder = temporary_folder();
    save(folder, "model", file);
    cr_assert_eq(run_in(folder, "$quantd convert model" Q8_0), 0);
    expect_type(folder, "blk.0.attn_q.weight", "Q8_0");
    SCOPED_BLOB result = load(folder, "new");
    SCOPED_GGUF got;
    gguf_open(&got, result);
    cr_expect(same_bytes(gguf_tensor(&got, EXPERTS), (struct bytes){experts, sizeof experts}));
}

static struct blob ending_in(float value, struct blob file)
{
    memcpy(file.data + file.size - sizeof value, &value, sizeof value);
    return file;
}

Test(gguf_command, a_damaged_norm_or_a_part_of_another_split_is_refused)
{
    SCOPED_FOLDER folder = temporary_folder();
    save(folder, "nan", ending_in(NAN, gguf_file(LLAMA_KEYS, FIRST)));
    save(folder, "bias", ending_in(INFINITY, gguf_file(LLAMA_KEYS, FIRST "blk.0.a.bias:F32:8")));
    save(folder, "mask", ending_in(-INFINITY, gguf_file(LLAMA_KEYS, FIRST "a.mask:F32:8")));
    save(folder, "m-00001-of-00002.gguf",
         gguf_file(LLAMA_KEYS "split.no=0 split.count=2 split.tensors.count=4", FIRST));
    save(folder, "m-00002-of-00002.gguf", gguf_file("split.no=1 split.count=3", SECOND));
    cr_expect_eq(run_in(folder, "$quantd convert nan" Q8_0), 1);
    expect_in(folder, "said", "'blk.0.attn_norm.weight' is NaN or infinite at position 255");
    cr_expect_eq(run_in(folder, "$quantd convert bias" Q8_0), 1);
    cr_expect_eq(run_in(folder, "$quantd convert m-00001*" Q8_0), 1);
    expect_in(folder, "said", "m-00002-of-00002.gguf");
    cr_expect_eq(run_in(folder, "$quantd convert mask" Q8_0), 0);
}

Test(gguf_command, an_override_does_not_quantize_twice)
{
    SCOPED_FOLDER folder = temporary_folder();
    save(folder, "model", gguf_file(LLAMA_KEYS, FIRST SECOND));
    cr_expect_eq(run_in(folder, "$quantd convert model once --scheme Q8_0 && "
                                "$quantd convert once new --scheme BF16 --override 're:.*=Q4_0'"),
                 1);
    expect_in(folder, "said", "quantized already");
}

Test(gguf_command, the_summary_has_the_files_size_and_no_terminal_codes)
{
    SCOPED_FOLDER folder = temporary_folder();
    SCOPED_BLOB keys = {0};
    blob_printf(&keys, LLAMA_KEYS "general.description=x%0400000d", 0);
    /* U+009B, DEL, and U+202E with the U+202C that ends it. */
    save(folder, "model",
         gguf_file(keys.data, "blk.0.a\xc2\x9b_\x7f_\xe2\x80\xae_\xe2\x80\xac.weight:F32:4x256"));
    cr_assert_eq(run_in(folder, "$quantd convert model" Q8_0), 0);
    expect_in(folder, "said", " to 0.4 MB");
    expect_in(folder, "said", "blk.0.a?_?_?_?.weight");
}

Test(gguf_command, a_pattern_that_would_change_nothing_is_refused_on_the_route)
{
    SCOPED_BLOB file = gguf_file(LLAMA_KEYS, FIRST SECOND);
    SCOPED_BLOB shard = shard_file("model.layers.0.mlp.up_proj.weight:F32:4x128 "
                                   "model.norm.weight:F32:128");
    expect_refusal(
        (struct call){ROUTE "scheme=Q8_0&override=blk.7.ffn_up=F16", .body = blob_bytes(file)},
        INVALID_PARAMETER, "override");
    expect_refusal(
        (struct call){ROUTE "scheme=Q8_0&targets=blk.7.ffn_up", .body = blob_bytes(file)},
        INVALID_PARAMETER, "targets");
    expect_refusal(
        (struct call){ROUTE "scheme=W4A16&targets=model.norm", .body = blob_bytes(shard)},
        INVALID_PARAMETER, "targets");
}
