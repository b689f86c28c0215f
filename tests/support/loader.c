#include "tests/support/loader.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <cjson/cJSON.h>
#include <criterion/criterion.h>
#include <pcre2.h>

static bool entry_matches(const char *entry, const char *module)
{
    if (strncmp(entry, "re:", 3) != 0)
        return !strcmp(entry, module);
    int fault;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)entry + 3, PCRE2_ZERO_TERMINATED, PCRE2_ANCHORED,
                                     &fault, &offset, NULL);
    cr_assert_not_null(code, "%s", entry);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int found = pcre2_match(code, (PCRE2_SPTR)module, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return found >= 0;
}

static bool list_matches(const cJSON *list, const char *module)
{
    cr_assert(cJSON_IsArray(list));
    for (const cJSON *entry = list->child; entry; entry = entry->next)
        if (entry_matches(entry->valuestring, module))
            return true;
    return false;
}

bool config_ignores(const char *quantization_config, const char *module)
{
    cJSON *config = cJSON_Parse(quantization_config);
    bool matches = list_matches(cJSON_GetObjectItem(config, "ignore"), module);
    cJSON_Delete(config);
    return matches;
}

bool config_gives_group(const char *quantization_config, const char *module, const char *group)
{
    cJSON *config = cJSON_Parse(quantization_config);
    const cJSON *groups = cJSON_GetObjectItem(config, "config_groups");
    bool matches =
        list_matches(cJSON_GetObjectItem(cJSON_GetObjectItem(groups, group), "targets"), module);
    cJSON_Delete(config);
    return matches;
}
