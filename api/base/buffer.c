#include "api/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/dtype.h"

enum { MALLOC_LIMIT = 16 << 10, EXTRA_CREDIT = 8 << 10 };

bool refuse_out_of_memory(struct error *error)
{
    return fail(error, OVERLOADED, "the server is out of memory; try again shortly");
}

static bool budget_spent(struct account *account)
{
    account->refused = true;
    return fail(account->error, OVERLOADED,
                "other requests hold the server's memory (--max-memory); try again shortly");
}

bool account_check_room(struct account *account, size_t bytes)
{
    size_t limit = account->budget->limit;
    if (bytes <= limit && account->held <= limit - bytes)
        return true;
    return fail(
        account->error, TOO_LARGE,
        "the request needs more than all %zu bytes that --max-memory has for requests; send "
        "less at a time, such as part of the rows under one profile, or raise that limit",
        limit);
}

/* Twice the size, since sizes are rounded up and a growing buffer is briefly held twice. */
static bool stays_small(const struct account *account, size_t more)
{
    return account->held + more < 2 * SMALL_REQUEST;
}

static bool charge(struct account *account, size_t bytes)
{
    if (account->refused || !account_check_room(account, bytes))
        return false;
    if (!budget_charge(account->budget, bytes, stays_small(account, bytes)))
        return budget_spent(account);
    account->held += bytes;
    return true;
}

bool account_charge(struct account *account, size_t bytes)
{
    if (!charge(account, bytes))
        return false;
    account->for_libraries += bytes;
    return true;
}

/* Like realloc(), but uses the preallocated memory while that lasts. None of it is reused. */
static char *reallocate(struct account *account, struct buffer *buffer, size_t capacity)
{
    size_t cut = divide_up(capacity, sizeof(max_align_t)) * sizeof(max_align_t);
    bool fits_preallocated = cut <= account->preallocated_bytes;
    if (!buffer->is_preallocated && (buffer->data || !fits_preallocated))
        return realloc(buffer->data, capacity);
    char *data = fits_preallocated ? account->preallocated : malloc(capacity);
    if (!data)
        return NULL;
    if (fits_preallocated) {
        account->preallocated += cut;
        account->preallocated_bytes -= cut;
    }
    buffer->is_preallocated = fits_preallocated;
    return buffer->data ? memcpy(data, buffer->data, buffer->capacity) : data;
}

static bool grow_on_heap(struct account *account, struct buffer *buffer, size_t capacity)
{
    capacity = min_size(capacity + buffer->capacity, MALLOC_LIMIT);
    size_t more = capacity - buffer->capacity;
    if (more > account->credit) {
        if (!charge(account, more + EXTRA_CREDIT))
            return false;
        account->credit += more + EXTRA_CREDIT;
    }
    char *data = reallocate(account, buffer, capacity);
    if (!data)
        return refuse_out_of_memory(account->error);
    account->credit -= more;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

static void release(struct account *account, struct buffer *buffer)
{
    if (buffer->mapping) {
        mapping_release(account->budget, buffer->mapping);
        account->held -= buffer->capacity;
    } else {
        free(buffer->is_preallocated ? NULL : buffer->data);
        account->credit += buffer->capacity;
    }
}

static bool grow_mapping(struct account *account, struct buffer *buffer, size_t capacity)
{
    if (!account_check_room(account, capacity - buffer->capacity))
        return false;
    if (!mapping_extend(account->budget, buffer->mapping, capacity))
        return refuse_out_of_memory(account->error);
    buffer->data = buffer->mapping->data;
    if (!mapping_claim(account->budget, buffer->mapping, capacity,
                       stays_small(account, capacity - buffer->capacity)))
        return budget_spent(account);
    account->held += capacity - buffer->capacity;
    buffer->capacity = capacity;
    return true;
}

/* A buffer is copied twice at most: from the heap to small pages, and from those to huge ones. */
static bool move_to_mapping(struct account *account, struct buffer *buffer, size_t capacity)
{
    if (!account_check_room(account, capacity))
        return false;
    struct buffer moved = {.size = buffer->size, .older = buffer->older};
    moved.mapping = mapping_take(account->budget, capacity);
    if (!moved.mapping)
        return refuse_out_of_memory(account->error);
    if (!grow_mapping(account, &moved, capacity)) {
        release(account, &moved);
        return false;
    }
    memcpy(moved.data, buffer_bytes(buffer).data, buffer->size);
    release(account, buffer);
    *buffer = moved;
    return true;
}

static bool grow(struct account *account, struct buffer *buffer, size_t capacity)
{
    if (capacity <= MALLOC_LIMIT)
        return grow_on_heap(account, buffer, capacity ? capacity : 1);
    /* Checked before rounding, which could overflow. */
    if (!account_check_room(account, capacity - buffer->capacity))
        return false;
    capacity = mapping_size_for(capacity);
    if (buffer->mapping && (capacity > HUGE_PAGE) == (buffer->capacity > HUGE_PAGE))
        return grow_mapping(account, buffer, capacity);
    return move_to_mapping(account, buffer, capacity);
}

bool buffer_reserve(struct account *account, struct buffer *buffer, size_t capacity)
{
    bool is_new = !buffer->data;
    if (!is_new && capacity <= buffer->capacity)
        return true;
    if (account->refused || !grow(account, buffer, capacity))
        return false;
    if (is_new) {
        buffer->older = account->newest;
        account->newest = buffer;
    }
    return true;
}

void *buffer_extend_zeroed(struct account *account, struct buffer *buffer, size_t bytes)
{
    void *added = buffer_extend(account, buffer, bytes);
    return added ? memset(added, 0, bytes) : NULL;
}

void buffer_printf(struct account *account, struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!buffer_reserve(account, buffer, buffer->size + size + 1))
        return;
    va_start(arguments, format);
    buffer->size += (size_t)vsnprintf(buffer->data + buffer->size, size + 1, format, arguments);
    va_end(arguments);
}

void buffer_append_json(struct account *account, struct buffer *buffer, struct bytes string)
{
    size_t room = JSON_STRING_BYTES(string.size) + 1;
    if (!buffer_reserve(account, buffer, buffer->size + room))
        return;
    struct writer writer = writer_on(buffer->data + buffer->size, room);
    write_json_string(&writer, string);
    buffer->size += writer.size;
}

void buffer_free(struct account *account, struct buffer *buffer)
{
    if (!buffer->data)
        return;
    struct buffer **link = &account->newest;
    for (; *link != buffer; link = &(*link)->older)
        assert(*link); /* or the buffer has moved, or is another account's */
    *link = buffer->older;
    release(account, buffer);
    *buffer = (struct buffer){0};
}

static void free_all(struct account *account)
{
    while (account->newest)
        buffer_free(account, account->newest);
    if (account->credit || account->for_libraries)
        budget_refund(account->budget, account->credit + account->for_libraries);
}

void account_open_inner(struct account *outer, struct account *inner, struct buffer *preallocated)
{
    assert(!outer->inner);
    *inner = (struct account){outer->budget, outer->error, outer->held,
                              .preallocated = preallocated->data,
                              .preallocated_bytes = preallocated->capacity};
    outer->inner = inner;
}

void account_close_inner(struct account *outer)
{
    struct account *inner = outer->inner;
    if (!inner)
        return;
    free_all(inner);
    /* A refusal lasts until the whole request has given its memory back. */
    if (inner->refused && outer->refused)
        budget_end_refusal(outer->budget);
    outer->refused |= inner->refused;
    outer->inner = NULL;
}

void account_close(struct account *account)
{
    account_close_inner(account);
    free_all(account);
    if (account->refused)
        budget_end_refusal(account->budget);
    *account = (struct account){.budget = account->budget, .error = account->error};
}
