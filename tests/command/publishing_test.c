/* What a published GGUF file needs: parts, the card's facts, metadata, and SentencePiece. */
#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

#define CONVERT "$quantd convert model new.gguf --scheme BF16 "

static void expect_key_text(struct path folder, const char *key, const char *text)
{
    SCOPED_BLOB file = load(folder, "new.gguf");
    SCOPED_GGUF got;
    gguf_open(&got, file);
    cr_expect(same_bytes(gguf_text(gguf_key(&got, key)), bytes_of(text)), "%s is not %s", key,
              text);
}

Test(publishing, parts_keep_to_their_size_and_join_to_the_whole)
{
    SCOPED_FOLDER folder = folder_with_copy_of("llama3");
    /* Only the embedding, of 295 x 32 values, is larger than a part. */
    cr_assert_eq(
        run_in(
            folder, CONVERT
            "--split 12K && test ! -e new.gguf && test $(find . -name 'new-*' -size +12288c | wc "
            "-l) = 1 && "
            "$quantd convert new-00001-*.gguf joined.gguf --scheme Q8_0 && " CONVERT
            "&& $quantd convert new.gguf whole.gguf --scheme Q8_0 && cmp joined.gguf whole.gguf"),
        0);
    cr_expect_eq(run_in(folder, "rm new-0000[12]-*; ls -A >before; " CONVERT "--split 12k"), 1);
    expect_in(folder, "said", "new-00003-of-0000");
    cr_expect_eq(run_in(folder, "ls -A | cmp - before"), 0);
}

Test(publishing, a_failure_leaves_no_part)
{
    SCOPED_FOLDER folder = folder_with_copy_of("llama3");
    cr_expect_eq(run_in(folder, "ulimit -f 16; " CONVERT "--split 8K"), 1);
    expect_in(folder, "said", "cannot write new-0000");
    cr_expect_eq(run_in(folder, "mkdir new.gguf.quantd_report.json; " CONVERT "--split 12K"), 1);
    cr_expect_eq(run_in(folder, "test -z \"$(ls -A | grep -e new- -e partial)\""), 0);
}

Test(publishing, a_bad_option_is_refused_by_name)
{
    static const struct {
        const char *options, *said;
        int status;
    } cases[] = {
        {CONVERT "--split 1K", "--split must be at least", 1},
        {CONVERT "--split big", "--split must be a size", 2},
        {CONVERT "--metadata name=x", "general.NAME=TEXT", 2},
        {CONVERT "--metadata general.architecture=gemma", "cannot set", 1},
        {CONVERT "--metadata general.sampling.top_k=3", "cannot set", 1},
        {CONVERT "--metadata general.name=my-phi3", "write Phi 3", 1},
        {"$quantd convert model new --scheme W8A16 --split 1G", "are for GGUF", 1},
    };
    SCOPED_FOLDER folder = folder_with_copy_of("llama3");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_eq(run_in(folder, cases[i].options), cases[i].status, "%s", cases[i].options);
        expect_in(folder, "said", cases[i].said);
        expect_nothing_left(folder);
    }
}

Test(publishing, the_card_gives_keys_and_metadata_wins)
{
    SCOPED_FOLDER folder = folder_with_copy_of("llama3");
    cr_assert_eq(
        run_in(folder,
               "printf -- '\\357\\273\\277---\\r\\nmodel-index:\\r\\n- license: no\\r\\nlicense: "
               "[mit, \"gemma\"]\\r\\nbase_model:\\r\\n- meta-llama/Llama-3.2-1B\\r\\n"
               "tags: [chat]\\r\\npipeline_tag: text-generation\\r\\n---\\r\\n# a: [' "
               ">model/README.md; " CONVERT "--metadata general.name=first --metadata "
               "'general.name=a = é' --metadata general.url=x"),
        0);
    expect_key_text(folder, "general.license", "mit,gemma");
    expect_key_text(folder, "general.base_model.0.name", "Llama 3.2 1B");
    expect_key_text(folder, "general.base_model.0.organization", "Meta Llama");
    expect_key_text(folder, "general.tags", "chat");
    expect_key_text(folder, "general.name", "a = é");
    expect_key_text(folder, "general.url", "x");
    cr_assert_eq(run_in(folder, "rm new.gguf; printf -- '---\\nlicense: mit\\ntags: [\\n---' "
                                ">model/README.md; " CONVERT),
                 0);
    expect_in(folder, "said", "README.md, was skipped");
    expect_key_text(folder, "general.license", "");
}

static void add_piece(struct blob *model, const char *text, float score, char type)
{
    blob_printf(model, "\x0a%c\x0a%c%s\x15", (int)strlen(text) + 9, (int)strlen(text), text);
    blob_add(model, &score, sizeof score);
    blob_printf(model, "\x18%c", type);
}

/* By sentencepiece_model.proto: 3 special pieces, the bytes, and two words. */
static struct blob sentencepiece_file(char model_type, unsigned bytes)
{
    struct blob model = {0};
    FOR_EACH_WORD (text, "<unk> <s> </s>")
        add_piece(&model, as_string(text).text, 0, text.size == 5 ? 2 : 3);
    for (unsigned byte = 0; byte < bytes; byte++) {
        SCOPED_BLOB text = {0};
        blob_printf(&text, "<0x%02X>", byte);
        add_piece(&model, text.data, 0, 6);
    }
    add_piece(&model, "▁a", -1.5f, 1);
    add_piece(&model, "a", -7, 1);
    blob_printf(&model, "\x12\x02\x18%c\x1a\x02\x20%c", model_type, 0);
    return model;
}

Test(publishing, sentencepiece_gives_scores_and_byte_tokens)
{
    SCOPED_FOLDER folder = folder_with_copy_of("llama3");
    save(folder, "model/tokenizer.model", sentencepiece_file(2, 256));
    cr_assert_eq(run_in(folder, "rm model/tokenizer*.json; " CONVERT), 0);
    expect_key_text(folder, "tokenizer.ggml.model", "llama");
    SCOPED_BLOB file = load(folder, "new.gguf");
    SCOPED_GGUF got;
    gguf_open(&got, file);
    float scores[2];
    memcpy(scores, gguf_key(&got, "tokenizer.ggml.scores").values.data + 259 * sizeof(float),
           sizeof scores);
    cr_expect(scores[0] == -1.5f && scores[1] == -7);
    cr_expect(!memcmp(gguf_key(&got, "tokenizer.ggml.token_type").values.data,
                      (int32_t[]){2, 3, 3, 6}, sizeof(int32_t[4])));
    cr_expect_eq(gguf_integer(gguf_key(&got, "tokenizer.ggml.add_space_prefix"), 0), 1);

    cr_expect_eq(run_in(folder, "rm new.gguf; truncate -s 2000 model/tokenizer.model; " CONVERT),
                 1);
    expect_in(folder, "said", "is cut off");
    save(folder, "model/tokenizer.model", sentencepiece_file(1, 256));
    cr_expect_eq(run_in(folder, CONVERT), 1);
    expect_in(folder, "said", "rules that quantd does not know");
    save(folder, "model/tokenizer.model", sentencepiece_file(2, 200));
    cr_expect_eq(run_in(folder, CONVERT), 1);
    expect_in(folder, "said", "lacks the token <0xC8>");
}
