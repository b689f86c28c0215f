/* Each tensor of a GGUF model gets the type that llama-quantize gives it. */
#include "api/model/gguf/rules.h"
#include "tests/support/command.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

static size_t next_number(struct bytes *line)
{
    return strtoul(bytes_split(line, ' ').data, NULL, 10);
}

/* Takes a model's description from a line of types.txt. record_gguf.py makes the same tensors. */
static struct blob model_of(struct bytes *line)
{
    static const char *const names[] = {"attn_k",   "attn_output",  "attn_q", "attn_v",
                                        "ffn_gate", "ffn_gate_inp", "ffn_up"};
    SCOPED_BLOB name = {0};
    struct bytes architecture = bytes_split(line, ' ');
    blob_add(&name, architecture.data, architecture.size);
    size_t layers = next_number(line), key_heads = next_number(line), experts = next_number(line),
           width = next_number(line);
    SCOPED_BLOB keys = {0};
    blob_printf(&keys,
                "general.architecture=%s %s.block_count=%zu %s.attention.head_count=8 "
                "%s.attention.head_count_kv=%zu %s.expert_count=%zu",
                name.data, name.data, layers, name.data, name.data, key_heads, name.data, experts);
    SCOPED_BLOB tensors = {0};
    blob_printf(&tensors, "token_embd.weight:F32:2x%zu ", width);
    if (next_number(line))
        blob_printf(&tensors, "output.weight:F32:2x%zu ", width);
    for (size_t layer = 0; layer < layers; layer++) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            blob_printf(&tensors, "blk.%zu.%s.weight:F32:2x%zu ", layer, names[i], width);
        if (experts)
            blob_printf(&tensors, "blk.%zu.ffn_down_exps.weight:F32:%zux2x%zu ", layer, experts,
                        width);
        else
            blob_printf(&tensors, "blk.%zu.ffn_down.weight:F32:2x%zu ", layer, width);
    }
    return gguf_file(keys.data, tensors.data);
}

/* A vector of ones for each matrix, but for those whose names hold `left_out`. */
static struct blob importance_of(struct blob model, const char *left_out)
{
    SCOPED_GGUF opened;
    gguf_open(&opened, model);
    SCOPED_BLOB tensors = {0};
    for (size_t i = 0; i < opened.header.index.count; i++) {
        const struct entry *entry = &opened.header.index.entries[i];
        if (!strstr(entry->name, left_out))
            blob_printf(&tensors, "%s:F32:%zux%zu ", entry->name,
                        entry->rank == 3 ? entry->dims[0] : 1, entry->dims[entry->rank - 1]);
    }
    struct blob file = shard_file(tensors.data);
    struct bytes data = safetensors_data(file);
    for (size_t at = 0; at < data.size; at += sizeof(float))
        memcpy((char *)data.data + at, &(float){1}, sizeof(float));
    return file;
}

/* Frees the model. */
static struct blob converted_with_importance(struct blob model, const char *scheme,
                                             const char *left_out, const char *said)
{
    SCOPED_FOLDER folder = temporary_folder();
    save(folder, "importance", importance_of(model, left_out));
    save(folder, "model.gguf", model);
    SCOPED_BLOB script = {0};
    blob_printf(&script, "$quantd convert model.gguf new.gguf --importance importance --scheme %s",
                scheme);
    cr_assert_eq(run_in(folder, script.data), 0, "%s", scheme);
    expect_in(folder, "said", said);
    return load(folder, "new.gguf");
}

static void expect_types(struct blob file, struct bytes wanted, size_t line)
{
    SCOPED_GGUF got;
    gguf_open(&got, file);
    SCOPED_BLOB letters = {0};
    for (size_t i = 0; i < got.header.index.count; i++)
        blob_printf(&letters, "%c",
                    'A' + (int)gguf_type_named(got.header.index.entries[i].type_name)->id);
    cr_expect(same_bytes(blob_bytes(letters), wanted), "line %zu: %s", line, letters.data);
}

Test(golden, each_tensor_has_llama_quantizes_type)
{
    SCOPED_BLOB table = oracle_file("gguf/", "types", ".txt");
    size_t lines = 0;
    for (struct bytes rest = blob_bytes(table); rest.size; lines++) {
        struct bytes line = bytes_split(&rest, '\n');
        struct blob model = model_of(&line);
        struct bytes word = bytes_split(&line, ' ');
        bool has_importance = bytes_end_with(word, "+");
        struct quotation scheme = as_string(bytes_split(&word, '+'));
        /* llama-quantize takes such a scheme without importance if no row fits its blocks, and we
         * do not. Its types then hold with importance too, unless the next line gives others. */
        bool needs_importance = false;
        for (const struct scheme *row = gguf_schemes; row->name; row++)
            needs_importance |= row->needs_importance && !strcmp(row->name, scheme.text);
        struct bytes later = rest, next = bytes_split(&later, '\n');
        has_importance |=
            needs_importance && !bytes_is(line, "!") && !memchr(next.data, '+', next.size);
        if (has_importance) {
            SCOPED_BLOB file = converted_with_importance(model, scheme.text, "nothing", "Types");
            expect_types(file, line, lines + 1);
            continue;
        }
        SCOPED_BLOB target = {0};
        blob_printf(&target, ROUTE "scheme=%s", scheme.text);
        if (needs_importance || bytes_is(line, "!")) {
            expect_refusal((struct call){target.data, .body = blob_bytes(model)}, INVALID_PARAMETER,
                           "needs an importance matrix");
        } else {
            SCOPED_ANSWER answer = converted(model, "scheme=", scheme.text);
            expect_types(answer.body, line, lines + 1);
        }
        blob_free(&model);
    }
    cr_expect_gt(lines, (size_t)8 * 27);
}

Test(gguf, a_matrix_that_lacks_the_importance_that_its_type_needs_gets_q4_k)
{
    SCOPED_BLOB file = converted_with_importance(
        model_of(&(struct bytes){"llama 2 8 0 256 1", 17}), "IQ2_XS", "blk.1.attn_q",
        "no data for 'blk.1.attn_q.weight', so it is Q4_K");
    SCOPED_GGUF got;
    gguf_open(&got, file);
    cr_expect_str_eq(gguf_entry(&got, "blk.1.attn_q.weight")->type_name, "Q4_K");
    cr_expect_str_eq(gguf_entry(&got, "blk.0.attn_q.weight")->type_name, "IQ2_XS");
}

/* The exceptions are those of llama.cpp's newest source, which build 9222 cannot record. */
Test(gguf, an_architecture_may_have_exceptions_and_an_override_may_name_any_type)
{
    static const char *const cases[][4] = {
        {"general.architecture=glm5-next", "blk.0.attn_q_a.weight", "", "Q8_0"},
        {"general.architecture=glm5-next", "blk.0.attn_k_b.weight", "", "F32"},
        {LLAMA_KEYS, "blk.0.attn_q_a.weight", "", "Q4_K"},
        {LLAMA_KEYS, "blk.0.attn_k_b.weight", "&override=blk.0.attn_k_b=iq4_nl", "IQ4_NL"},
        {LLAMA_KEYS, "blk.0.attn_k_b.weight", "&override=blk.0.attn_k_b=MXFP4", "MXFP4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BLOB tensors = {0};
        blob_printf(&tensors, "token_embd.weight:F32:2x256 %s:F32:2x256", cases[i][1]);
        SCOPED_BLOB model = gguf_file(cases[i][0], tensors.data);
        SCOPED_ANSWER answer = converted(model, "scheme=Q4_K_S", cases[i][2]);
        SCOPED_GGUF got;
        gguf_open(&got, answer.body);
        cr_expect_str_eq(gguf_entry(&got, cases[i][1])->type_name, cases[i][3]);
        expect_refusal(
            (struct call){ROUTE "scheme=Q4_0&override=re:blk=IQ2_XS", .body = blob_bytes(model)},
            INVALID_PARAMETER, i == 1 ? "matches no matrix" : "needs an importance matrix");
    }
}

Test(gguf, ignore_and_override_change_no_other_tensors_type)
{
    struct bytes description = bytes_of("llama 17 2 0 256 0");
    SCOPED_BLOB model = model_of(&description);
    SCOPED_ANSWER plain = converted(model, "scheme=Q4_K_M", "");
    SCOPED_ANSWER mixed =
        converted(model, "scheme=Q4_K_M&ignore=blk.0.attn_v",
                  "&override=re:blk.1.(attn_v|ffn_down)=Q4_K&override=token_embd=BF16");
    SCOPED_GGUF before;
    SCOPED_GGUF after;
    gguf_open(&before, plain.body);
    gguf_open(&after, mixed.body);
    size_t changed = 0;
    for (size_t i = 0; i < before.header.index.count; i++)
        changed +=
            before.header.index.entries[i].type_name != after.header.index.entries[i].type_name;
    cr_expect_eq(changed, 4);
    cr_expect_str_eq(gguf_entry(&after, "blk.0.attn_v.weight")->type_name, "F32");
    cr_expect_str_eq(gguf_entry(&after, "blk.1.ffn_down.weight")->type_name, "Q4_K");
    cr_expect_str_eq(gguf_entry(&after, "token_embd.weight")->type_name, "BF16");
}
