#include "api/formats/json/row_list.h"

void row_list_open(struct row_list *list, struct decoding *decoding)
{
    list->input.decoding = decoding;
    list->width = UNKNOWN_DIM;
    list->first_null = NO_INDEX;
}

bool row_list_scan(struct row_list *list, struct bytes *bytes)
{
    struct sink *sink = list->input.decoding->sink;
    if (!scan_numbers(&list->scanner, &list->token, bytes))
        return false;
    size_t width = json_input_width(&list->input, &list->scanner);
    if (list->has_hinted_shape || !list->input.has_begun || width == UNKNOWN_DIM)
        return true;
    list->has_hinted_shape = true;
    return sink->hint_shape(sink, &(struct shape){2, {UNKNOWN_DIM, width}});
}

bool row_list_add_scanned(struct row_list *list, bool is_only_list)
{
    struct error *error = list->input.decoding->account->error;
    const struct number_scanner *scanner = &list->scanner;
    size_t rank = scanner->shape.rank + scanner->has_strings,
           width = json_input_width(&list->input, scanner);
    if (rank < 1 || rank > 2)
        return fail(error, MALFORMED_BODY,
                    "the value for row %zu has %zu dimensions; it must be a row, or a list of rows",
                    list->count, rank);
    if (rank == 1 && !width && is_only_list)
        return true;
    if (list->count && width != list->width)
        return fail(error, SHAPE_MISMATCH, "row %zu has %zu values, but those before it have %zu",
                    list->count, width, list->width);
    if (scanner->first_null != NO_INDEX)
        list->first_null = min_size(list->first_null, list->numbers + scanner->first_null);
    list->width = width;
    list->numbers += scanner->count;
    list->count += rank == 2 ? scanner->shape.dims[0] : 1;
    return true;
}
