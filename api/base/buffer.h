/* All of a request's memory: buffers, charged to its account, which frees them together. */
#pragma once

#include "api/base/budget.h"
#include "api/base/error.h"

/* Starts zeroed. A buffer that holds memory must not move, as its account points to it. */
struct buffer {
    char *data;
    size_t size, capacity;
    struct mapping *mapping; /* null while the data is small enough for malloc */
    struct buffer *older;
    bool is_preallocated;
};

/* One thread at a time may use an account and its buffers. */
struct account {
    struct budget *budget;
    struct error *error; /* gets the 413 or 503 when a buffer cannot grow */
    size_t held;
    size_t credit; /* charged to the budget ahead of need, so that small buffers share one charge */
    size_t for_libraries; /* charged by account_charge() */
    bool refused;
    struct buffer *newest;
    /* Optional memory of the owner's, aligned for all types. Small buffers use it before malloc. */
    char *preallocated;
    size_t preallocated_bytes;
    struct account *inner; /* see account_open_inner() */
};

/* Makes room for `capacity` bytes in all, and keeps the first `size`. The data may move. */
bool buffer_reserve(struct account *, struct buffer *, size_t capacity);

/* Adds uninitialised bytes at the end and returns them; null on failure only. */
static inline void *buffer_extend(struct account *account, struct buffer *buffer, size_t bytes)
{
    bool has_room = buffer->data && bytes <= buffer->capacity - buffer->size;
    size_t size = bytes < SIZE_MAX - buffer->size ? buffer->size + bytes : SIZE_MAX;
    if (!has_room && !buffer_reserve(account, buffer, size))
        return NULL;
    buffer->size = size;
    return buffer->data + size - bytes;
}

static inline bool buffer_append(struct account *account, struct buffer *buffer, struct bytes bytes)
{
    void *added = buffer_extend(account, buffer, bytes.size);
    return added && memcpy(added, bytes.data, bytes.size);
}

void *buffer_extend_zeroed(struct account *, struct buffer *, size_t bytes);
/* A failure stays in the account's error, so a caller checks once, at the end. */
void buffer_printf(struct account *, struct buffer *, const char *format, ...) PRINTF_LIKE(3, 4);
void buffer_append_json(struct account *, struct buffer *, struct bytes string);
void buffer_free(struct account *, struct buffer *);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data ? buffer->data : "", buffer->size};
}

/* A buffer as an array. BUFFER_ADD() gives its new, zeroed last item, or null on failure. */
#define BUFFER_ITEMS(buffer, type) ((type *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
#define BUFFER_ADD(account, buffer, type) \
    ((type *)buffer_extend_zeroed(account, buffer, sizeof(type)))

/* Refuses with TOO_LARGE if `bytes` more would not fit even with the whole budget free. */
bool account_check_room(struct account *, size_t bytes);
/* Pays for memory that a library allocates for this request, until the account closes. */
bool account_charge(struct account *, size_t bytes);
bool refuse_out_of_memory(struct error *);

/*
 * Opens an account for one part of a request, whose memory goes back before the request ends. What
 * the outer account holds counts against the inner one's limit. Closing the outer one closes both.
 */
void account_open_inner(struct account *outer, struct account *inner, struct buffer *preallocated);
void account_close_inner(struct account *outer);

/* Frees the newest buffer first, so a buffer may lie within an older one. */
void account_close(struct account *);
