#include "api/formats/json/line_grids.h"

#include "api/params/spelling.h"

static const enum param part_params[LINE_GRID_PARTS] = {P_MIN_RANGE, P_MAX_RANGE, P_SCALE,
                                                        P_ZERO_POINT};

static const char *name_of(size_t part)
{
    const struct param_spec *spec = &param_specs[part_params[part]];
    return spec->reply_name ? spec->reply_name : spec->name;
}

size_t line_grid_part(struct bytes key)
{
    size_t part = 0;
    while (part < LINE_GRID_PARTS && !bytes_is(key, name_of(part)))
        part++;
    return part;
}

bool line_grids_add(struct line_grids *grids, struct account *account, size_t part,
                    struct bytes number)
{
    return parse_param(account, part_params[part], number, &(double){0}, &grids->parts[part]);
}

bool line_grids_end_line(struct line_grids *grids, struct account *account, size_t first_row,
                         size_t rows)
{
    for (size_t part = 0; part < LINE_GRID_PARTS; part++) {
        struct buffer *list = &grids->parts[part];
        if (!list->size)
            continue;
        if (BUFFER_COUNT(list, float) != first_row + 1)
            return fail(account->error, MALFORMED_BODY,
                        "%s must be in every line once, or in none; send the lines of one kind "
                        "of request",
                        name_of(part));
        float value = BUFFER_ITEMS(list, float)[first_row];
        list->size -= sizeof value;
        for (size_t row = first_row; row < rows; row++)
            if (!buffer_append(account, list, (struct bytes){(char *)&value, sizeof value}))
                return false;
    }
    return true;
}

bool line_grids_to_params(struct line_grids *grids, struct params *params)
{
    for (size_t part = 0; part < LINE_GRID_PARTS; part++) {
        struct buffer *list = &grids->parts[part];
        if (!list->size)
            continue;
        /* One value for all rows needs no axis, and may repeat one that the query gives. */
        if (!memcmp(list->data, list->data + sizeof(float), list->size - sizeof(float)))
            list->size = sizeof(float);
        else if (!params_set(params, P_AXIS, bytes_of(AXIS_ROWS_NAME)))
            return error_prefix(params->account->error, "the lines have a range or scale each");
        if (!params_set_floats(params, part_params[part], list, &(struct shape){0}))
            return error_prefix(params->account->error, "the lines have their own %s",
                                name_of(part));
        buffer_free(params->account, list);
    }
    return true;
}
