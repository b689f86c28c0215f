/*
 * The bound on what all requests together keep resident. Any thread may call these.
 *
 * Large buffers are mappings, because malloc does not give freed memory back. A mapping's pages
 * outlive its request, since faulting in new ones costs more than receiving their contents. Such
 * spare pages count against the budget, and go back to the system when someone needs the room.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define HUGE_PAGE ((size_t)2 << 20)
/* A request that holds less than SMALL_REQUEST may take the budget up to RESERVE past its limit. */
#define SMALL_REQUEST ((size_t)1 << 20)
#define RESERVE ((size_t)8 << 20)

struct mapping {
    char *data;
    size_t claimed;  /* what its owner may touch; 0 when it has none */
    size_t resident; /* what is charged; the part past `claimed` is spare */
    size_t mapped;   /* address space, which costs nothing; over HUGE_PAGE it has huge pages */
    int64_t last_filled;
    LIST_ENTRY(mapping) link;
};

enum { IDLE_SMALL, IDLE_HUGE, IN_USE, MAPPING_LISTS };

struct budget {
    atomic_size_t limit;  /* it may change while others use the budget */
    size_t reserve;       /* RESERVE, unless its owner sets another before any use */
    atomic_size_t used;   /* spare pages included */
    pthread_mutex_t lock; /* for all below, and every mapping's fields */
    pthread_cond_t refusal_ended;
    size_t open_refusals; /* refused requests that still hold memory */
    LIST_HEAD(, mapping) mappings[MAPPING_LISTS];
};

void budget_init(struct budget *, size_t limit);
/* What accounts hold now, which is all that is used but the spare pages. */
size_t budget_held(struct budget *);
/* Returns the pages that have been spare since `before`, on clock_now()'s clock, to the system. */
void budget_trim(struct budget *, int64_t before);

/*
 * A caller that is refused must free all it holds and then call budget_end_refusal(). Until then,
 * others that find the budget spent wait for that memory, so that competing uploads never all fail.
 */
bool budget_charge(struct budget *, size_t bytes, bool is_small);
void budget_refund(struct budget *, size_t bytes);
void budget_end_refusal(struct budget *);

/* What a mapping must claim to hold this many bytes. */
size_t mapping_size_for(size_t bytes);
/* An unclaimed mapping that can grow to a size like this one, or null if the system has none. */
struct mapping *mapping_take(struct budget *, size_t size);
/* Makes address space for `size`, keeping the contents. The data may move. */
bool mapping_extend(struct budget *, struct mapping *, size_t size);
/* Charges for `size` in all, and can be refused like budget_charge(). */
bool mapping_claim(struct budget *, struct mapping *, size_t size, bool is_small);
void mapping_release(struct budget *, struct mapping *);
