/* The command on GGUF files, and from a folder to one. */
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

#define ORACLE SOURCE_DIR "/tests/oracle/gguf/"

static struct path folder_with_copy_of(const char *name)
{
    struct path folder = temporary_folder();
    cr_assert_eq(
        shell("cp -r " ORACLE "%s %s/model && chmod -R u+w %s", name, folder.text, folder.text), 0);
    return folder;
}

/* llama.cpp's script also writes what the model's card says, which no program needs. */
static bool is_from_card(struct bytes name)
{
    return bytes_is(name, "general.size_label") || bytes_is(name, "general.name");
}

static void expect_as_script(struct path folder, const char *name)
{
    cr_assert_eq(run_in(folder, "rm -f new.gguf; $quantd convert model new.gguf --scheme BF16"), 0,
                 "%s", name);
    SCOPED_BLOB ours = load(folder, "new.gguf");
    SCOPED_BLOB theirs = oracle_file("gguf/", name, ".gguf");
    SCOPED_GGUF got;
    SCOPED_GGUF wanted;
    gguf_open(&got, ours);
    gguf_open(&wanted, theirs);
    for (struct bytes keys = wanted.header.index.gguf_keys; keys.size;) {
        struct gguf_key key = gguf_take_key(&keys);
        cr_expect(
            is_from_card(key.name) ||
                same_bytes(key.whole, gguf_find(got.header.index.gguf_keys, key.name, "").whole),
            "%s: %.*s", name, (int)key.name.size, key.name.data);
    }
    cr_expect_eq(got.header.key_count + 1, wanted.header.key_count, "%s", name);
    cr_assert_eq(got.header.index.count, wanted.header.index.count);
    for (size_t i = 0; i < wanted.header.index.count; i++) {
        const struct entry *entry = &wanted.header.index.entries[i];
        cr_expect(same_bytes(gguf_tensor(&got, entry->name), gguf_tensor(&wanted, entry->name)),
                  "%s: %s", name, entry->name);
    }
}

Test(golden, a_folder_gives_what_llama_cpps_script_does)
{
    static const char *const names[] = {"llama3", "qwen2", "qwen3"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED_FOLDER folder = folder_with_copy_of(names[i]);
        expect_as_script(folder, names[i]);
        cr_assert_eq(run_in(folder, "sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/; $s/\\r$//' "
                                    "model/*.json $(find model -name '*.jinja')"),
                     0);
        expect_as_script(folder, names[i]);
    }
}

#define ADD_TO(file, member) "sed -i '1s/{/{" member ",/' model/" file

/* None of these edits changes the model, so the script's file of the plain folder still holds. */
Test(golden, another_spelling_of_a_folder_gives_the_same_file)
{
    static const char *const edits[] = {
        ADD_TO("config.json", "\"rope_scaling\": {}"),
        ADD_TO("tokenizer_config.json", "\"max_length\": Infinity"),
        "tr '\\n' '\\r' <model/chat_template.jinja >cr && mv cr model/chat_template.jinja",
        /* The tied head alone. The spaces keep the header's length. */
        "sed -i '1,/embed_tokens/s/\"model.embed_tokens.weight\"/\"lm_head.weight\"           /' "
        "model/model.safetensors",
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        SCOPED_FOLDER folder = folder_with_copy_of("llama3");
        cr_assert_eq(run_in(folder, edits[i]), 0, "%s", edits[i]);
        cr_assert_neq(run_in(folder, "diff -r model " ORACLE "llama3"), 0, "%s", edits[i]);
        expect_as_script(folder, "llama3");
    }
}

/* The types are those that llama.cpp's script gives. */
Test(gguf_command, every_file_of_a_tokenizer_may_add_a_token_or_make_it_special)
{
    enum { CONTROL = 3, USER_DEFINED = 4, VOCABULARY = 298 };
    static const struct {
        const char *edit;
        size_t id;
        int32_t type;
    } cases[] = {
        {"true", 293, USER_DEFINED},
        {ADD_TO("tokenizer_config.json", "\"additional_special_tokens\": [\"<tool_call>\"]"), 293,
         CONTROL},
        {ADD_TO("tokenizer_config.json", "\"extra_special_tokens\": [\"<tool_call>\"]"), 293,
         CONTROL},
        {ADD_TO("tokenizer_config.json", "\"unk_token\": \"!\""), 0, CONTROL},
        {"echo '{\"additional_special_tokens\": [\"<tool_call>\"]}' >model/special_tokens_map.json",
         293, CONTROL},
        {"echo '{\"<new>\": 295}' >model/added_tokens.json", 295, USER_DEFINED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = folder_with_copy_of("qwen2");
        cr_assert_eq(run_in(folder, cases[i].edit), 0);
        cr_assert_eq(run_in(folder, "$quantd convert model new.gguf --scheme BF16"), 0, "%s",
                     cases[i].edit);
        SCOPED_BLOB file = load(folder, "new.gguf");
        SCOPED_GGUF got;
        gguf_open(&got, file);
        struct bytes key =
            gguf_find(got.header.index.gguf_keys, bytes_of("tokenizer.ggml.token_type"), "").whole;
        int32_t type;
        memcpy(&type, key.data + key.size - (VOCABULARY - cases[i].id) * sizeof type, sizeof type);
        cr_expect_eq(type, cases[i].type, "%s", cases[i].edit);
    }
}

Test(gguf_command, a_folder_that_llama_cpp_would_misread_is_refused)
{
    static const char *const cases[][2] = {
        {"sed -i 's/\"llama\"/\"gemma\"/' config.json", "convert_hf_to_gguf.py"},
        {"sed -i 's/{1,3}/{1,2}/' tokenizer.json", "rules that quantd does not know"},
        {"sed -i 's/\"byte_fallback\": false/\"byte_fallback\": true/' tokenizer.json",
         "rules that quantd does not know"},
        {"sed -i 's/\"llama3\"/\"longrope\"/' config.json", "rope_type 'longrope'"},
        {"sed -i 's/ForCausalLM/ForSequenceClassification/' config.json",
         "only of language models"},
        {"sed -i 's/\"num_hidden_layers\": 1/\"num_hidden_layers\": 2/' config.json",
         "blk.1.attn_norm"},
        {"sed -i 's/\"intermediate_size\": 32/\"intermediate_size\": 64/' config.json",
         "must have the shape"},
        {"sed -i 's/\"tie_word_embeddings\": true/\"tie_word_embeddings\": false/' config.json",
         "lacks the weight of lm_head"},
        {"truncate -s 3000 tokenizer.json", "tokenizer.json: it is not valid JSON"},
        {"rm tokenizer.json", "has no tokenizer.json"},
        {"echo '{\"!\": 294}' >added_tokens.json", "the token '!' twice"},
        {"echo '{\"pad_token\": \"[PAD]\"}' >special_tokens_map.json", "'[PAD]' has no id"},
        {"sed -i '1s/{/{\"use_bidirectional_attention\": true,/' config.json", "is not causal"},
        {"sed -i '1s/{/{\"rope_scaling\": {\"full_attention\": {}},/' config.json",
         "each kind of layer"},
        {"set -- --scheme W4A16", "the new name ends in .gguf"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FOLDER folder = folder_with_copy_of("llama3");
        SCOPED_BLOB script = {0};
        blob_printf(
            &script,
            "set -- --scheme Q8_0; cd model; %s; cd ..; $quantd convert model new.gguf \"$@\"",
            cases[i][0]);
        cr_expect_eq(run_in(folder, script.data), 1, "%s", cases[i][0]);
        expect_in(folder, "said", cases[i][1]);
        expect_nothing_left(folder);
    }
}

Test(gguf_command, patterns_take_the_folders_names_too)
{
    SCOPED_FOLDER folder = folder_with_copy_of("qwen3");
    cr_expect_eq(run_in(folder, "$quantd convert model new.gguf --scheme Q4_0 --ignore lm_head "
                                "--override 're:.*down_proj=F16' --override blk.0.attn_q=Q8_0"),
                 0);
    expect_in(folder, "said", "Types: 5 F32, 1 F16, 1 BF16, 1 Q8_0, 6 Q4_0");
}

Test(gguf_command, null_key_value_heads_are_one_for_each_head)
{
    SCOPED_FOLDER folder = folder_with_copy_of("qwen2");
    /* The model's keys have one head, so two are refused, and the message gives their size. */
    cr_expect_eq(
        run_in(folder,
               "for heads in 2 null; do "
               "sed -i \"s/\\(num_key_value_heads.:\\) [0-9]*/\\1 $heads/\" model/config.json; "
               "$quantd convert model new --scheme Q8_0 2>$heads; done; cmp 2 null"),
        0);
    expect_in(folder, "null", "must have the shape");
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
