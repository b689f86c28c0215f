/* The command from a folder to a GGUF file. */
#include <stdio.h>

#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

#define ORACLE SOURCE_DIR "/tests/oracle/gguf/"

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
    /* That folder's generation_config.json names a second end token, which the script drops. */
    bool has_second_end = !strcmp(name, "llama3");
    cr_expect_eq(got.header.key_count + 1, wanted.header.key_count + has_second_end, "%s", name);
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
Test(as_gguf, every_file_of_a_tokenizer_may_add_a_token_or_make_it_special)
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

Test(as_gguf, a_folder_that_llama_cpp_would_misread_is_refused)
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
         "lacks lm_head.weight"},
        {"truncate -s 3000 tokenizer.json", "tokenizer.json: it is not valid JSON"},
        {"rm tokenizer.json", "has no tokenizer.json"},
        {"echo '{\"!\": 294}' >added_tokens.json", "the token '!' twice"},
        {"echo '{\"pad_token\": \"[PAD]\"}' >special_tokens_map.json", "'[PAD]' has no id"},
        {"sed -i '1s/{/{\"use_bidirectional_attention\": true,/' config.json",
         "use_bidirectional_attention true"},
        {"sed -i '1s/{/{\"rope_scaling\": {\"full_attention\": {}},/' config.json",
         "full_attention in config.json must be left out"},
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

Test(as_gguf, patterns_take_the_folders_names_too)
{
    SCOPED_FOLDER folder = folder_with_copy_of("qwen3");
    cr_expect_eq(run_in(folder, "$quantd convert model new.gguf --scheme Q4_0 --ignore lm_head "
                                "--override 're:.*down_proj=F16' --override blk.0.attn_q=Q8_0"),
                 0);
    expect_in(folder, "said", "Types: 5 F32, 1 F16, 1 BF16, 1 Q8_0, 6 Q4_0");
}

Test(as_gguf, null_key_value_heads_are_one_for_each_head)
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

/* Adds members at the end of a file's object, where they replace any of the same name. */
#define SET_IN(file, members) "sed -i '$s/}$/, " members "}/' model/" file
#define SET(members) SET_IN("config.json", members)
#define ROPE(members) SET("\"rope_parameters\": {" members "}")
#define YARN "\"rope_type\": \"yarn\", \"original_max_position_embeddings\": 8192, "

/* The edit may set the command's further arguments, and `source`. */
static int convert_edited(struct path folder, const char *edit)
{
    SCOPED_BLOB script = {0};
    blob_printf(&script,
                "source=model; %s && $quantd convert $source new.gguf --scheme BF16 \"$@\"", edit);
    return run_in(folder, script.data);
}

struct refusal {
    const char *oracle, *edit, *mention;
};

static void expect_refusals(const struct refusal *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        SCOPED_FOLDER folder = folder_with_copy_of(cases[i].oracle);
        cr_expect_eq(convert_edited(folder, cases[i].edit), 1, "%s", cases[i].edit);
        expect_in(folder, "said", cases[i].mention);
        expect_nothing_left(folder);
    }
}

/* A key's value is a text if `text` is given, and else the number. */
struct wanted_key {
    const char *oracle, *edit, *key, *text;
    double number;
};

static double number_of(struct gguf_key key)
{
    float value;
    if (key.type != GGUF_FLOAT32)
        return key.type == GGUF_BOOL ? key.whole.data[key.whole.size - 1]
                                     : (double)gguf_integer(key, UINT32_MAX);
    memcpy(&value, key.whole.data + key.whole.size - sizeof value, sizeof value);
    return value;
}

static void expect_keys(const struct wanted_key *cases, size_t count)
{
    for (const struct wanted_key *wanted = cases; wanted < cases + count; wanted++) {
        SCOPED_FOLDER folder = folder_with_copy_of(wanted->oracle);
        cr_assert_eq(convert_edited(folder, wanted->edit), 0, "%s", wanted->edit);
        SCOPED_BLOB file = load(folder, "new.gguf");
        SCOPED_GGUF got;
        gguf_open(&got, file);
        struct gguf_key key = gguf_key(&got, wanted->key);
        cr_assert(key.whole.size, "no %s after %s", wanted->key, wanted->edit);
        if (wanted->text)
            cr_expect(bytes_is(gguf_text(key), wanted->text), "%s", wanted->edit);
        else
            cr_expect_float_eq(number_of(key), wanted->number, 1e-6, "%s", wanted->edit);
    }
}

#define WINDOW(size)                                                                      \
    SET("\"use_sliding_window\": true, \"max_window_layers\": 0, \"layer_types\": null, " \
        "\"sliding_window\": " size)

Test(as_gguf, a_setting_that_changes_the_model_is_written_or_refused_by_name)
{
    static const struct refusal refused[] = {
        {"qwen2", WINDOW("4"), "sliding_window"},
        {"qwen3", SET("\"attention_bias\": true"), "attention_bias"},
        {"qwen2", SET("\"head_dim\": 8"), "head_dim"},
        {"llama3", SET("\"mlp_bias\": true"), "lacks mlp.gate_proj.bias"},
        {"llama3", SET("\"architectures\": [\"BitLlamaForCausalLM\"]"), "BitLlamaForCausalLM"},
        {"llama3", "echo {} >model/hadamard_packing.json", "hadamard_packing.json"},
        {"qwen2", ROPE(YARN "\"factor\": 4, \"beta_fast\": 4"), "beta_fast"},
        {"llama3", "set -- --model-type llama; " SET("\"no_rope_layers\": [0]"), "no_rope_layers"},
    };
    expect_refusals(refused, COUNT_OF(refused));
    static const struct wanted_key written[] = {
        {"qwen2", WINDOW("4096"), "qwen2.context_length", .number = 4096},
        /* llama.cpp multiplies the key by 1 + 0.1 ln(factor). */
        {"qwen2", ROPE(YARN "\"factor\": 4, \"attention_factor\": 1.0"),
         "qwen2.rope.scaling.attn_factor", .number = 1 / 1.1386294},
        {"llama3", SET("\"auto_map\": {}, \"trained_by\": 7"), "llama.block_count", .number = 1},
    };
    expect_keys(written, COUNT_OF(written));
}

Test(as_gguf, a_model_for_another_use_is_told_by_its_card_or_files)
{
    static const struct refusal refused[] = {
        {"qwen3", "printf -- '---\\r\\npipeline_tag: text-ranking\\r\\n' >model/README.md",
         "text-ranking"},
        {"qwen3", "echo '# Qwen3-Reranker-0.6B' >model/README.md", "reranker"},
        {"qwen2", "echo {} >model/embedding_config.json", "embedding_config.json"},
    };
    expect_refusals(refused, COUNT_OF(refused));
    expect_keys(&(struct wanted_key){"qwen3",
                                     "source=models--Qwen--Qwen3-0.6B/snapshots/c1899de; "
                                     "mkdir -p ${source%/*} && mv model $source",
                                     "general.name", .text = "Qwen3 0.6B"},
                1);
}

Test(as_gguf, the_last_value_counts_and_an_unusable_one_never_becomes_a_default)
{
    static const struct refusal refused[] = {
        {"qwen3", ROPE("\"rope_theta\": \"500000.0\""), "rope_theta"},
        {"qwen3", ROPE("\"rope_theta\": -1"), "rope_theta"},
        {"qwen3", ROPE("\"rope_theta\": NaN"), "rope_theta"},
        {"qwen3", SET("\"rms_norm_eps\": [1]"), "rms_norm_eps"},
        {"llama3", "sed -i 's/\"factor\": 32.0/\"factor\": 0/' model/config.json", "factor"},
        {"qwen3", "sed -i 's/\"#\": 2,/\"#\": 1,/' model/tokenizer.json", "the id 1 to both"},
        {"qwen3", "sed -i 's/\"merges\": \\[/&[\"zz\", \"y\"],/' model/tokenizer.json",
         "has the merge 'zz y'"},
    };
    expect_refusals(refused, COUNT_OF(refused));
    expect_keys(&(struct wanted_key){"qwen3", SET("\"max_position_embeddings\": 77"),
                                     "qwen3.context_length", .number = 77},
                1);
}

#define ENDS(ids) SET_IN("generation_config.json", "\"eos_token_id\": " ids)
#define TEMPLATE(value) SET_IN("tokenizer_config.json", "\"chat_template\": " value)

Test(as_gguf, a_chat_ends_and_is_laid_out_as_in_transformers)
{
    static const struct wanted_key written[] = {
        {"qwen3", ENDS("[5, 6]"), "tokenizer.ggml.eot_token_id", .number = 5},
        {"qwen3", ENDS("[5, 6]"), "tokenizer.ggml.eom_token_id", .number = 6},
        {"qwen3", "true", "tokenizer.ggml.add_bos_token", .number = 0},
        {"qwen2", TEMPLATE("{\"default\": \"A\", \"rag\": \"B\"}"), "tokenizer.chat_template.rag",
         .text = "B"},
        {"qwen2", "printf file >model/chat_template.jinja", "tokenizer.chat_template",
         .text = "file"},
        {"qwen3", "rm model/*.jinja; printf B >model/additional_chat_templates/rag.jinja",
         "tokenizer.chat_template.rag", .text = "B"},
    };
    expect_keys(written, COUNT_OF(written));
    expect_refusals(&(struct refusal){"qwen2", "ln -s nowhere model/chat_template.jinja",
                                      "chat_template.jinja"},
                    1);
    SCOPED_FOLDER folder = folder_with_copy_of("qwen3");
    cr_expect_eq(convert_edited(folder,
                                ENDS("[5, 6, 7]") "; sed -i 's/\"rstrip\": false/"
                                                  "\"rstrip\": true/' model/tokenizer.json"),
                 0);
    expect_in(folder, "said", "The token '(' will not end a reply");
    expect_in(folder, "said", "ignore the lstrip or rstrip of '<|");
}

Test(as_gguf, json_of_no_use_costs_no_tree)
{
    SCOPED_FOLDER folder = folder_with_copy_of("qwen3");
    cr_expect_eq(convert_edited(folder, "{ printf '{\"junk\": ['; yes 1, | head -n 5000000; "
                                        "echo 1], ; tail -n +2 model/tokenizer_config.json; } >big "
                                        "&& mv big model/tokenizer_config.json"),
                 0);
    expect_commands_stayed_small();
}
