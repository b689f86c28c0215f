/* Makes the table of docs/families.md from the families' data, and checks that the page has it. */
#include <stdio.h>

#include "api/model/compressed_tensors/types.h"
#include "tests/support/expect.h"

/* vLLM's own loader has filled a tiny model of each type here. Other cells are from its source. */
static const char loaded_in_vllm[] =
    "llama opt gptj gpt_bigcode gpt_neox starcoder2 qwen3_moe mixtral deepseek_v3 "
    "gpt_oss granitemoe gemma4 qwen3_vl_moe llama4 qwen3_next "
    "granitemoehybrid falcon_h1 jamba lfm2 llava bert whisper";
/* tests/models/families.py has run the family of each of these types in transformers. */
static const char run_in_transformers[] =
    "llama opt gpt_neox falcon gptj gpt_bigcode starcoder2 qwen2_moe mixtral deepseek gpt_oss "
    "granitemoe gemma4 qwen3_vl_moe llama4 qwen3_next granitemoehybrid falcon_h1 jamba lfm2 llava "
    "bert distilbert modernbert vit whisper bart t5";

static bool has_type_among(const struct family *family, const char *types)
{
    for (struct bytes rest = bytes_of(types); rest.size;)
        if (family_of(bytes_split(&rest, ' ')) == family)
            return true;
    return false;
}

static void print_schemes(struct blob *table, unsigned set)
{
    if (!set || set == types_named("all"))
        blob_printf(table, set ? "all" : "none");
    else
        blob_printf(table, "%s", type_names(set).text);
}

static void print_cell(struct blob *table, const struct family *family, enum runtime runtime)
{
    unsigned layers = loadable_types(family, runtime, false),
             experts = loadable_types(family, runtime, true);
    print_schemes(table, layers);
    if (family->has_experts && experts != layers) {
        blob_printf(table, "; experts: ");
        print_schemes(table, experts);
    }
    const char *check = has_type_among(family, loaded_in_vllm) ? "loaded" : "read";
    if (runtime == TRANSFORMERS)
        check = has_type_among(family, run_in_transformers) ? "run" : "read";
    blob_printf(table, " (%s) | ", layers ? check : "read");
}

Test(families, the_manuals_table_is_that_of_the_data)
{
    SCOPED_BLOB table = {0};
    blob_printf(&table,
                "| Family | transformers | vLLM | `model_type` |\n| --- | --- | --- | --- |\n");
    for (const struct family *family = families; family->name; family++) {
        blob_printf(&table, "| %s | ", family->name);
        print_cell(&table, family, TRANSFORMERS);
        print_cell(&table, family, VLLM);
        blob_printf(&table, "%s |\n", family->model_types);
    }
    blob_printf(&table, "\n");
    SCOPED_BLOB page = read_file(SOURCE_DIR "/docs/families.md");
    cr_expect_not_null(strstr(page.data, table.data), "docs/families.md needs this table:\n%s",
                       table.data);
}
