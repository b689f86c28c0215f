/* Printing a tensor as nested JSON lists, a part at a time. */
#pragma once

#include "api/formats/reply.h"

/* The least room that print_part() needs. */
enum { PART_BYTES = 256 };

struct tensor_printer {
    const struct kernels *kernels;
    const struct member *tensor;
    enum encoding encoding; /* if there is one, each last dimension is a string and not a list */
    struct shape lists;     /* up to the first 0; the last counts bytes or bits, in a string */
    bool is_empty;          /* the entries of those lists are empty themselves */
    bool is_busy;
    size_t printed, at[MAX_RANK];
};

/* Refuses a tensor that text cannot hold, or that would be mostly brackets. */
bool check_printable(const struct member *, bool is_in_lines, struct error *);

void begin_tensor(struct tensor_printer *, const struct kernels *, const struct member *);
/* The same for one row. */
void begin_row(struct tensor_printer *, const struct kernels *, const struct member *, size_t row);
/* Prints what fits of the present row, with the brackets around it. Returns the end of its text. */
char *print_part(struct tensor_printer *, char *out, size_t room);
