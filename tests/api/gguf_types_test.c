/* Each tensor of a GGUF model gets the type that llama-quantize gives it. */
#include "api/formats/gguf/types.h"
#include "tests/support/expect_model.h"
#include "tests/support/gguf.h"

static size_t next_number(struct bytes *line)
{
    return strtoul(bytes_split(line, ' ').data, NULL, 10);
}

/* Takes a model's description from a line of types.txt. record_gguf.py makes the same tensors. */
static struct blob model_of(struct bytes *line)
{
    static const char *const names[] = {"attn_k", "attn_output", "attn_v", "ffn_gate_inp",
                                        "ffn_up"};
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

Test(golden, each_tensor_has_llama_quantizes_type)
{
    SCOPED_BLOB table = oracle_file("gguf/", "types", ".txt");
    size_t lines = 0;
    for (struct bytes rest = blob_bytes(table); rest.size; lines++) {
        struct bytes line = bytes_split(&rest, '\n');
        SCOPED_BLOB model = model_of(&line);
        SCOPED_BLOB scheme = {0};
        struct bytes word = bytes_split(&line, ' ');
        blob_add(&scheme, word.data, word.size);
        SCOPED_ANSWER answer = converted(model, "scheme=", scheme.data);
        SCOPED_GGUF got;
        gguf_open(&got, answer.body);
        SCOPED_BLOB letters = {0};
        for (size_t i = 0; i < got.header.index.count; i++)
            blob_printf(&letters, "%c",
                        'A' + (int)gguf_type_named(got.header.index.entries[i].type_name)->id);
        cr_expect(same_bytes(blob_bytes(letters), line), "line %zu: %s", lines + 1, letters.data);
    }
    cr_expect_eq(lines, 56);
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
