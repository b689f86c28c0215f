#include "api/formats/json/row_asides.h"

#include "api/base/decimal.h"

void asides_begin_outermost(struct row_asides *asides)
{
    asides->label.size = 0;
    asides->service_error.size = 0;
    asides->service_error.is_known = false;
}

enum aside aside_named(struct row_asides *asides, struct bytes key, struct aside_place place)
{
    if (names_service_error(key))
        return THE_SERVICE_ERROR;
    if (bytes_is(key, "index") && place.is_placed_by_order)
        return THE_INDEX;
    if (!place.is_outermost)
        return NO_ASIDE;
    if (bytes_is(key, "custom_id") || (bytes_is(key, "id") && !asides->label.size))
        return THE_LABEL;
    bool is_our_reply = asides->params->reads_replies && bytes_is(asides->input->text, "output");
    if (is_our_reply && bytes_is(key, "centered"))
        return THE_CENTERED_MARK;
    if (!is_our_reply || !asides->is_lines)
        return NO_ASIDE;
    if (bytes_is(key, "rotation_seed"))
        return THE_ROTATION_SEED;
    asides->grid_part = line_grid_part(key);
    return asides->grid_part < LINE_GRID_PARTS ? A_GRID_PART : NO_ASIDE;
}

/* The parameters are final before the first line is read, so a line's seed can only be compared. */
static bool check_seed(const struct params *params, struct bytes text)
{
    double seed = -1;
    parse_double(text.data, text.data + text.size, &seed);
    if (param_get(params, P_ROTATION_SEED) && param_number(params, P_ROTATION_SEED) == seed)
        return true;
    return fail_on(params->account->error, MISSING_PARAMETER, "rotation_seed",
                   "these codes were rotated with the seed %s; give that as rotation_seed, or the "
                   "profile that quantize had",
                   quoted(text).text);
}

bool asides_take(struct row_asides *asides, struct bytes text)
{
    struct account *account = asides->params->account;
    if (asides->named == THE_SERVICE_ERROR) {
        service_error_end(&asides->service_error);
        return true;
    }
    if (!text.size)
        return true;
    if (asides->named == A_GRID_PART)
        return line_grids_add(&asides->grids, account, asides->grid_part, text);
    if (asides->named == THE_ROTATION_SEED)
        return check_seed(asides->params, text);
    if (asides->named == THE_LABEL) {
        asides->label.size = 0;
        return buffer_append(account, &asides->label, text);
    }
    assert(asides->named == THE_CENTERED_MARK);
    if (bytes_is(text, "true") && !param_get(asides->params, P_OFFSET))
        return fail_on(account->error, MISSING_PARAMETER, "offset",
                       "these codes are centred; give the profile or the offset that quantize had");
    return true;
}

bool asides_take_index(const struct row_asides *asides, struct bytes text, double *last)
{
    const struct json_path *input = asides->input;
    double index;
    if (!text.size ||
        parse_double(text.data, text.data + text.size, &index) != text.data + text.size)
        return true;
    if (index <= *last)
        return fail(asides->params->account->error, MALFORMED_BODY,
                    "the entry with index %s follows the one with index %s, so the rows would be "
                    "out of order; sort them by index, or add id_path=%.*sindex to get each row's "
                    "own back",
                    spelt(index).text, spelt(*last).text,
                    (int)(input->names[input->count - 1].data - input->text.data),
                    input->text.data);
    *last = index;
    return true;
}
