#include "api/formats/json/rows.h"

#include "api/base/json_lexer.h"
#include "api/base/json_tree.h"
#include "api/formats/json/row_asides.h"
#include "api/formats/json/row_list.h"

enum { MAX_FRAMES = 4 * MAX_PATH_NAMES, OFF_PATH = MAX_PATH_NAMES + 1 };
enum { INPUT, ID, PATHS };

/* How many names of each path lead to a value, or OFF_PATH. */
struct place {
    size_t along[PATHS];
};

/* A list or an object that lies on a path. */
struct frame {
    struct place place;
    bool is_object, has_next[PATHS];
    size_t first_row;  /* of those within it */
    double last_index; /* in a list: the `index` of its latest entry */
};

/* Where input_path first led nowhere, within the outermost value that is being read. */
struct dead_end {
    size_t along; /* OFF_PATH if it has not */
    size_t row;
};

struct reader {
    struct decoding decoding;
    bool is_lines, is_open;
    struct json_path paths[PATHS];
    /* How many names both paths start with. An object at that depth has one id for its rows. */
    size_t shared;

    struct json_lexer lexer;
    size_t bom_bytes, values, last_value_line;
    struct frame frames[MAX_FRAMES];
    struct place member; /* of the key that was read last */
    bool in_rows, in_id, in_aside;
    struct dead_end dead_end;
    struct row_asides asides;

    struct row_list list;
    struct buffer arena, id, ids;
};

static bool open_reader(struct reader *reader)
{
    const struct params *params = reader->decoding.params;
    struct json_path *input = &reader->paths[INPUT], *id = &reader->paths[ID];
    reader->is_open = true;
    reader->lexer.error = reader->decoding.account->error;
    row_list_open(&reader->list, &reader->decoding);
    reader->asides.params = params;
    reader->asides.input = input;
    reader->asides.is_lines = reader->is_lines;
    if (!json_path_read(input, P_INPUT_PATH, param_text(params, P_INPUT_PATH), reader->lexer.error))
        return false;
    if (!json_path_read(id, P_ID_PATH, param_text(params, P_ID_PATH), reader->lexer.error))
        return false;
    reader->shared = json_paths_shared(input, id);
    bool paths_diverge = reader->shared < input->count && reader->shared < id->count;
    if (id->count && !paths_diverge)
        return fail_on(
            reader->lexer.error, INVALID_PARAMETER, "id_path",
            "id_path needs an input_path to another member, as in input_path=vector&id_path=id");
    return true;
}

static bool refuse_missing_id(const struct reader *reader, size_t along, size_t row)
{
    return json_path_refuse_missing(&reader->paths[ID], along, row, reader->lexer.error);
}

/* The refusal waits for the outermost value's end, as a later member may tell the cause. */
static void note_missing_input(struct reader *reader, size_t along)
{
    if (reader->dead_end.along == OFF_PATH)
        reader->dead_end = (struct dead_end){along, reader->list.count};
}

static size_t count_line_ends(struct bytes text)
{
    size_t count = 0;
    for (;;) {
        const char *line_end = memchr(text.data, '\n', text.size);
        if (!line_end)
            return count;
        count++;
        bytes_take(&text, (size_t)(line_end - text.data) + 1);
    }
}

static bool scan_rows(struct reader *reader, struct bytes *bytes)
{
    struct bytes scanned = *bytes;
    if (!row_list_scan(&reader->list, bytes))
        return false;
    scanned.size -= bytes->size;
    if (reader->is_lines)
        reader->lexer.line_ends += count_line_ends(scanned);
    if (!reader->list.scanner.done)
        return true;
    reader->in_rows = false;
    json_taken(&reader->lexer);
    return row_list_add_scanned(&reader->list, !reader->is_lines && reader->lexer.depth ==
                                                                        reader->paths[INPUT].count);
}

static bool enter(struct reader *reader, struct place place, char mark)
{
    if (reader->lexer.depth == MAX_FRAMES)
        return fail(reader->lexer.error, MALFORMED_BODY,
                    "the lists on input_path are nested too deep");
    reader->frames[reader->lexer.depth] = (struct frame){
        place, mark == '{', .first_row = reader->list.count, .last_index = -INFINITY};
    json_enter(&reader->lexer);
    return true;
}

/* JSON Lines may have any number of outermost values, each on a line of its own. */
static bool begin_outermost(struct reader *reader, char mark)
{
    struct error *error = reader->lexer.error;
    struct json_path *path = &reader->paths[INPUT];
    if (reader->values++ &&
        (!reader->is_lines || reader->last_value_line == reader->lexer.line_ends))
        return fail(error, MALFORMED_BODY,
                    reader->is_lines ? "a second value follows the first; write one a line, and "
                                       "with curl use --data-binary, as -d drops the line ends"
                                     : SECOND_VALUE_ADVICE);
    reader->dead_end.along = OFF_PATH;
    asides_begin_outermost(&reader->asides);
    /* Our own lines have their codes in `output`. */
    if (mark == '{' && !path->count && reader->decoding.params->reads_replies &&
        !reader->list.count)
        return json_path_read(path, P_INPUT_PATH, bytes_of("output"), error);
    if (mark == '{' && !path->count)
        return fail_on(
            error, MISSING_PARAMETER, "input_path",
            "the lines are objects, so input_path is required: the name of the member with "
            "the row; or " TYPED_ARRAY_ADVICE);
    return true;
}

/* How far along each path the value lies that is about to start. */
static struct place place_of_value(const struct reader *reader)
{
    if (!reader->lexer.depth)
        return (struct place){{0, reader->paths[ID].count ? 0 : OFF_PATH}};
    const struct frame *parent = &reader->frames[reader->lexer.depth - 1];
    return parent->is_object ? reader->member : parent->place;
}

static bool begin_value(struct reader *reader, char mark)
{
    size_t depth = reader->lexer.depth;
    if (!depth && !is_one_of(mark, reader->paths[INPUT].count ? "{[" : "{[\"-0123456789"))
        return fail(
            reader->lexer.error, MALFORMED_BODY,
            "%s stands outside any object or list; JSON has no comments, fences or commas there",
            quoted((struct bytes){&mark, 1}).text);
    if (!depth && !begin_outermost(reader, mark))
        return false;
    struct place place = place_of_value(reader);
    const struct json_path *input = &reader->paths[INPUT], *id = &reader->paths[ID];
    if (place.along[INPUT] == input->count) {
        struct scanner_rules rules = json_input_rules(&reader->list.input);
        scanner_begin(&reader->list.scanner, &rules);
        reader->in_rows = true;
        if (mark == '[' || mark == '"')
            return true;
        return fail(reader->lexer.error, MALFORMED_BODY,
                    "the value for row %zu%s%s starts with %s; it must be a list of numbers, or "
                    "base64%s",
                    reader->list.count, input->count ? " at " : "",
                    input->count ? quoted(input->text).text : "",
                    quoted((struct bytes){&mark, 1}).text,
                    mark == '{' ? "; " TYPED_ARRAY_ADVICE : "");
    }
    if (place.along[INPUT] != OFF_PATH && (mark == '{' || mark == '['))
        return enter(reader, place, mark);
    reader->in_id = id->count && place.along[ID] == id->count;
    if (place.along[INPUT] != OFF_PATH)
        note_missing_input(reader, place.along[INPUT]);
    else if (place.along[ID] != OFF_PATH && !reader->in_id)
        return mark == '{' ? enter(reader, place, mark)
                           : refuse_missing_id(reader, place.along[ID], reader->list.count);
    reader->in_aside = reader->frames[depth - 1].is_object && reader->asides.named != NO_ASIDE;
    json_skip(&reader->lexer);
    return true;
}

static struct aside_place place_of_object(const struct reader *reader)
{
    size_t depth = reader->lexer.depth;
    struct place place = reader->frames[depth - 1].place;
    bool is_in_list = depth > 1 && !reader->frames[depth - 2].is_object;
    bool holds_row = place.along[INPUT] + 1 == reader->paths[INPUT].count;
    return (struct aside_place){depth == 1, is_in_list && holds_row && place.along[ID] == OFF_PATH};
}

static bool take_aside(struct reader *reader)
{
    struct bytes text = json_text(&reader->lexer);
    reader->in_aside = false;
    if (reader->asides.named != THE_INDEX)
        return asides_take(&reader->asides, text);
    struct frame *list = &reader->frames[reader->lexer.depth - 2];
    return asides_take_index(&reader->asides, text, &list->last_index);
}

static bool take_key(struct reader *reader)
{
    struct frame *frame = &reader->frames[reader->lexer.depth - 1];
    struct bytes text = json_text(&reader->lexer), key = {text.data + 1, text.size - 2};
    bool has_escapes = text.size == reader->lexer.length && memchr(key.data, '\\', key.size);
    if (has_escapes && !json_unquote(reader->decoding.account, &reader->arena, text, "a key", &key))
        return false;
    for (size_t p = 0; p < PATHS; p++) {
        size_t along = frame->place.along[p];
        bool is_next = along != OFF_PATH && same_bytes(key, reader->paths[p].names[along]);
        if (is_next && frame->has_next[p])
            return fail(reader->lexer.error, MALFORMED_BODY,
                        "an object has the member %s twice, near row %zu", quoted(key).text,
                        reader->list.count);
        frame->has_next[p] |= is_next;
        reader->member.along[p] = is_next ? along + 1 : OFF_PATH;
    }
    reader->asides.named = NO_ASIDE;
    if (reader->member.along[INPUT] == OFF_PATH)
        reader->asides.named = aside_named(&reader->asides, key, place_of_object(reader));
    return true;
}

static bool is_whole_number(struct bytes text)
{
    bytes_drop_prefix(&text, "-");
    struct bytes digits = bytes_split(&text, '.');
    bool is_whole = digits.size && (digits.data[0] != '0' || digits.size == 1) &&
                    (text.size || text.data[-1] != '.');
    for (size_t i = 0; i < digits.size; i++)
        is_whole &= is_digit(digits.data[i]);
    while (bytes_drop_prefix(&text, "0"))
        continue;
    return is_whole && !text.size;
}

static bool take_id(struct reader *reader)
{
    struct bytes text = json_text(&reader->lexer);
    reader->in_id = false;
    reader->id.size = 0;
    if (!text.size || text.size < reader->lexer.length ||
        (text.data[0] != '"' && !is_whole_number(text)))
        return fail(reader->lexer.error, MALFORMED_BODY,
                    "the id at %s is %s; it must be a string or a whole number, of up to %d bytes",
                    quoted(reader->paths[ID].text).text,
                    text.size ? quoted(text).text : "a list or an object", LEXER_TEXT_BYTES);
    /* The reply repeats the id as it was written, so the id must be valid JSON. */
    if (text.data[0] == '"' &&
        !json_unquote(reader->decoding.account, &reader->arena, text, "an id", &(struct bytes){0}))
        return false;
    if (!buffer_append(reader->decoding.account, &reader->id, text))
        return false;
    return buffer_append(reader->decoding.account, &reader->id, bytes_of("\n"));
}

static bool end_outermost(struct reader *reader)
{
    struct row_asides *asides = &reader->asides;
    struct dead_end dead_end = reader->dead_end;
    size_t first_row = reader->frames[0].first_row;
    bool lacks_rows = dead_end.along != OFF_PATH || reader->list.count == first_row;
    if (lacks_rows && asides->service_error.is_known) {
        const struct buffer *id = reader->id.size ? &reader->id : &asides->label;
        return refuse_service_error(&asides->service_error, bytes_trim(buffer_bytes(id)),
                                    reader->lexer.error);
    }
    if (dead_end.along != OFF_PATH)
        return json_path_refuse_missing(&reader->paths[INPUT], dead_end.along, dead_end.row,
                                        reader->lexer.error);
    return line_grids_end_line(&asides->grids, reader->decoding.account, first_row,
                               reader->list.count);
}

static bool close_frame(struct reader *reader)
{
    const struct frame *frame = &reader->frames[reader->lexer.depth];
    size_t along = frame->place.along[INPUT];
    if (frame->is_object && along != OFF_PATH && !frame->has_next[INPUT])
        note_missing_input(reader, along);
    if (!reader->lexer.depth && !end_outermost(reader))
        return false;
    if (!frame->is_object || reader->dead_end.along != OFF_PATH)
        return true;
    if (frame->place.along[ID] != OFF_PATH && !frame->has_next[ID])
        return refuse_missing_id(reader, frame->place.along[ID], frame->first_row);
    if (along != reader->shared || frame->place.along[ID] != along)
        return true;
    if (reader->list.count <= frame->first_row)
        return fail(reader->lexer.error, MALFORMED_BODY, "the id %s has no row",
                    quoted(bytes_trim(buffer_bytes(&reader->id))).text);
    for (size_t row = frame->first_row; row < reader->list.count; row++)
        if (!buffer_append(reader->decoding.account, &reader->ids, buffer_bytes(&reader->id)))
            return false;
    reader->id.size = 0;
    return true;
}

static bool read_some(struct reader *reader, struct bytes *bytes)
{
    if (reader->in_rows)
        return scan_rows(reader, bytes);
    struct bytes consumed = *bytes;
    enum json_event event = json_next(&reader->lexer, bytes);
    consumed.size -= bytes->size;
    if (reader->in_aside && reader->asides.named == THE_SERVICE_ERROR)
        service_error_add(&reader->asides.service_error, consumed);
    switch (event) {
    case JSON_VALUE:
        return begin_value(reader, bytes->data[0]);
    case JSON_KEY:
        return take_key(reader);
    case JSON_SKIPPED:
        if (reader->in_aside && !take_aside(reader))
            return false;
        if (!reader->in_id)
            return true;
        return take_id(reader);
    case JSON_CLOSE:
        return close_frame(reader);
    default:
        return !reader->lexer.error->code;
    }
}

static bool prefix_line_number(const struct reader *reader, size_t line_ends)
{
    struct error *error = reader->lexer.error;
    bool is_in_text = error->code == MALFORMED_BODY || error->code == SHAPE_MISMATCH;
    if (reader->is_lines && is_in_text)
        error_prefix(error, "line %zu", line_ends + 1);
    return false;
}

static bool feed(struct decoding *decoding, struct bytes bytes)
{
    struct reader *reader = (struct reader *)decoding;
    if (!reader->is_open && !open_reader(reader))
        return false;
    if (!skip_bom(&reader->bom_bytes, &bytes, decoding->account->error))
        return false;
    while (bytes.size) {
        bool was_busy = reader->in_rows || !json_is_idle(&reader->lexer);
        if (!read_some(reader, &bytes))
            return prefix_line_number(reader, reader->lexer.line_ends);
        if (was_busy)
            reader->last_value_line = reader->lexer.line_ends;
    }
    return true;
}

static bool feed_lines(struct decoding *decoding, struct bytes bytes)
{
    ((struct reader *)decoding)->is_lines = true;
    return feed(decoding, bytes);
}

static bool end(struct decoding *decoding)
{
    struct reader *reader = (struct reader *)decoding;
    struct error *error = decoding->account->error;
    if (!reader->values)
        return fail(error, MALFORMED_BODY,
                    "the body is empty; with curl, send a file by --data-binary @FILE");
    if (reader->in_rows || !json_is_idle(&reader->lexer)) {
        error_set(error, MALFORMED_BODY, NULL,
                  "the JSON is cut off; close every list, string and object");
        return prefix_line_number(reader, reader->lexer.line_ends);
    }
    size_t width =
        reader->list.count ? reader->list.width : param_choice(decoding->params, P_DIMENSIONS);
    struct shape shape = {reader->list.input.has_strings ? 1 : 2, {reader->list.count, width}};
    struct ids ids = {buffer_bytes(&reader->ids), reader->list.count, reader->paths[ID].count};
    if (!line_grids_to_params(&reader->asides.grids, decoding->params))
        return false;
    return json_input_end(&reader->list.input, shape, ids, reader->list.first_null);
}

const struct decoder json_path_decoder = {sizeof(struct reader), feed, end};
const struct decoder json_lines_decoder = {sizeof(struct reader), feed_lines, end};
