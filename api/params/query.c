#include "api/params/query.h"

#include <ctype.h>

/* Undoes percent-encoding, and reads a plus as a space. `out` has room for the text. */
static struct bytes url_decode(struct bytes text, char *out)
{
    const char *in = text.data;
    size_t kept = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = in[i];
        if (c == '%' && i + 2 < text.size && isxdigit((unsigned char)in[i + 1]) &&
            isxdigit((unsigned char)in[i + 2])) {
            c = (char)(hex_value(in[i + 1]) * 16 + hex_value(in[i + 2]));
            i += 2;
        } else if (c == '+') {
            c = ' ';
        }
        out[kept++] = c;
    }
    return (struct bytes){out, kept};
}

static bool read_pair(struct params *params, struct bytes pair, char *scratch)
{
    struct bytes value = pair, name = bytes_split(&value, '=');
    enum param id;
    if (!params_find(params, url_decode(name, scratch), &id))
        return false;
    /* A flag with no equals sign may mean true, or that it is not given. */
    if (name.size == pair.size && param_specs[id].kind == KIND_BOOLEAN)
        return fail_on(params->account->error, INVALID_PARAMETER, param_specs[id].name,
                       "%s has no value; add =true or =false", param_specs[id].name);
    return params_add(params, id, url_decode(value, scratch));
}

bool params_read_query(struct params *params, struct bytes query)
{
    struct buffer scratch = {0};
    if (!query.size)
        return true;
    if (!buffer_reserve(params->account, &scratch, query.size))
        return false;
    bool ok = true;
    while (ok && query.size) {
        struct bytes pair = bytes_split(&query, '&');
        if (pair.size)
            ok = read_pair(params, pair, scratch.data);
    }
    buffer_free(params->account, &scratch);
    return ok;
}
