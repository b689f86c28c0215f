/* The names in a body of many tensors, and what is to become of each. */
#pragma once

#include "api/params/params.h"
#include "api/tensor/sink.h"

/* Beside the codes, a tensor has at most two ranges or a scale and zero point, and an offset. */
enum { MOST_PARTS = 4 /* with the codes */, MOST_ATTRIBUTES = 16 };

struct named_tensor {
    struct entry entry; /* which has its own copy of the name; in JSON it has nothing else */
    enum { COPIED, PICKED, PART_OF_ANOTHER } role;
    bool starts_another_name; /* if not, its parts can take no name that is in use */

    /* The rest is for a reply that is posted back. */
    struct named_tensor *owner; /* the tensor whose codes this one goes with, which may be itself */
    struct named_tensor *previous; /* the one before it in the file with the same owner */
    struct named_tensor *last;     /* of an owner: the last such one, with which all has come */
    char *description;             /* of an owner, as the metadata has it */
    size_t held_at;                /* where its bytes wait for that last one */
};

/* It starts zeroed. */
struct roster {
    struct named_tensor *tensors; /* in the body's order */
    size_t count;
    struct buffer storage, text, by_name;
};

/* Copies the entries' names, and refuses one that is there twice. All start as COPIED. */
bool roster_open(struct roster *, struct account *, struct index);
/* The tensor NAME, or NAME.PART if the part is not empty. Null if there is none. */
struct named_tensor *roster_find(const struct roster *, const char *name, struct bytes part);

/* Picks the tensors of floats that the parameter `tensors` names. */
bool roster_pick(struct roster *, const struct params *);
/* Whether a file is a reply of many tensors. */
bool has_descriptions(struct index);
/* Picks the codes that such a reply's metadata describes, and finds the parts of each. */
bool roster_pick_described(struct roster *, struct account *, struct index);
