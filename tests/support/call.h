/* A request straight into api/, with no socket. */
#pragma once

#include "api/job.h"
#include "engine/modes/mode.h"
#include "tests/support/blob.h"

#define JSON "application/json"
#define JSONL "application/x-ndjson"
#define RAW "application/octet-stream"
#define NPY "application/x-npy"
#define SAFETENSORS "application/x-safetensors"

/* All but the target may be left out. */
struct call {
    const char *target; /* OPERATION?QUERY */
    struct bytes body;
    const char *type, *encoding, *accept;
    size_t length;     /* if not 0, it is announced, by a client that awaits a 100 Continue */
    uint64_t cut_seed; /* if not 0, the body is fed in random pieces */
    size_t longest_piece;
    const struct isa *isa;
    struct pool *pool;
    struct profiles *profiles;
    size_t max_body, max_memory;
    const atomic_bool *stop;
    void (*watch)(bool is_in_api); /* told when control passes to api/ and back */
};

struct answer {
    struct error error;
    struct blob body, headers; /* the headers as lines */
    size_t most_memory;        /* that the job was seen to hold */
};

/* Aborts unless the job gives all of its memory back. */
struct answer call_api(struct call);
void answer_free(struct answer *);
#define SCOPED_ANSWER __attribute__((cleanup(answer_free))) struct answer
