/* The range or scale on each line of a reply in JSON Lines, as dequantize reads it back. */
#pragma once

#include "api/params/params.h"

enum { LINE_GRID_PARTS = 4 };

/* It starts zeroed. */
struct line_grids {
    struct buffer parts[LINE_GRID_PARTS]; /* each has a float for each row so far, or none */
};

/* Which part a member of this name holds, or LINE_GRID_PARTS. */
size_t line_grid_part(struct bytes key);
bool line_grids_add(struct line_grids *, struct account *, size_t part, struct bytes number);
/* Ends the line that holds the rows from `first_row` to before `rows`. */
bool line_grids_end_line(struct line_grids *, struct account *, size_t first_row, size_t rows);
/* Hands them over, as if the request had given them with axis=rows. */
bool line_grids_to_params(struct line_grids *, struct params *);
