#include "api/base/budget.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "api/base/clock.h"
#include "engine/dtype.h"

enum { SMALL_UNIT = 64 << 10 };

void budget_init(struct budget *budget, size_t limit)
{
    *budget = (struct budget){.limit = limit,
                              .reserve = RESERVE,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .refusal_ended = PTHREAD_COND_INITIALIZER};
}

void budget_refund(struct budget *budget, size_t bytes)
{
    atomic_fetch_sub(&budget->used, bytes);
}

/* Gives back pages that have been spare since `before`, until `wanted` bytes are free. */
static size_t reclaim(struct budget *budget, size_t wanted, int64_t before)
{
    size_t freed = 0;
    for (size_t list = 0; list < MAPPING_LISTS; list++) {
        struct mapping *next = LIST_FIRST(&budget->mappings[list]);
        while (next && freed < wanted) {
            struct mapping *mapping = next;
            next = LIST_NEXT(mapping, link);
            if (mapping->last_filled > before)
                continue;
            size_t spare = mapping->resident - mapping->claimed;
            freed += spare;
            mapping->resident -= spare;
            if (list != IN_USE) {
                LIST_REMOVE(mapping, link);
                munmap(mapping->data, mapping->mapped);
                free(mapping);
            } else if (spare) {
                madvise(mapping->data + mapping->claimed, spare, MADV_DONTNEED);
            }
        }
    }
    budget_refund(budget, freed);
    return freed;
}

size_t budget_held(struct budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    size_t held = budget->used;
    for (size_t list = 0; list < MAPPING_LISTS; list++)
        for (const struct mapping *mapping = LIST_FIRST(&budget->mappings[list]); mapping;
             mapping = LIST_NEXT(mapping, link))
            held -= mapping->resident - mapping->claimed;
    pthread_mutex_unlock(&budget->lock);
    return held;
}

void budget_trim(struct budget *budget, int64_t before)
{
    pthread_mutex_lock(&budget->lock);
    reclaim(budget, SIZE_MAX, before);
    pthread_mutex_unlock(&budget->lock);
}

static bool try_charge(struct budget *budget, size_t bytes, size_t ceiling)
{
    size_t used = atomic_load(&budget->used);
    while (used + bytes <= ceiling)
        if (atomic_compare_exchange_weak(&budget->used, &used, used + bytes))
            return true;
    return false;
}

static bool charge_locked(struct budget *budget, size_t bytes, bool is_small)
{
    while (!try_charge(budget, bytes, budget->limit)) {
        if (reclaim(budget, bytes ? bytes : 1, INT64_MAX))
            continue;
        if (is_small && try_charge(budget, bytes, budget->limit + budget->reserve))
            return true;
        if (!budget->open_refusals) {
            budget->open_refusals++;
            return false;
        }
        pthread_cond_wait(&budget->refusal_ended, &budget->lock);
    }
    return true;
}

bool budget_charge(struct budget *budget, size_t bytes, bool is_small)
{
    if (try_charge(budget, bytes, budget->limit))
        return true;
    pthread_mutex_lock(&budget->lock);
    bool charged = charge_locked(budget, bytes, is_small);
    pthread_mutex_unlock(&budget->lock);
    return charged;
}

void budget_end_refusal(struct budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    budget->open_refusals--;
    pthread_cond_broadcast(&budget->refusal_ended);
    pthread_mutex_unlock(&budget->lock);
}

size_t mapping_size_for(size_t bytes)
{
    size_t unit = bytes > HUGE_PAGE ? HUGE_PAGE : SMALL_UNIT;
    return divide_up(bytes, unit) * unit;
}

/* Aligned to a huge page, so that touching a claimed byte never brings in an unclaimed one. */
static char *map_aligned(size_t size)
{
    char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t skipped = -(uintptr_t)start % HUGE_PAGE;
    if (skipped)
        munmap(start, skipped);
    munmap(start + skipped + size, HUGE_PAGE - skipped);
    madvise(start + skipped, size, size > HUGE_PAGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return start + skipped;
}

/*
 * A request asks first for its largest buffer, the input, so it gets the largest idle mapping.
 * Were the input and the output to trade mappings, both would end up at the input's size.
 */
static struct mapping *idle_mapping(struct budget *budget, size_t size)
{
    if (size <= HUGE_PAGE)
        return LIST_FIRST(&budget->mappings[IDLE_SMALL]);
    struct mapping *largest = LIST_FIRST(&budget->mappings[IDLE_HUGE]);
    for (struct mapping *mapping = largest; mapping; mapping = LIST_NEXT(mapping, link))
        if (mapping->resident > largest->resident)
            largest = mapping;
    return largest;
}

static struct mapping *new_mapping(size_t size)
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return NULL;
    size_t mapped = max_size(size, HUGE_PAGE);
    *mapping = (struct mapping){.data = map_aligned(mapped), .mapped = mapped};
    if (!mapping->data) {
        free(mapping);
        return NULL;
    }
    return mapping;
}

struct mapping *mapping_take(struct budget *budget, size_t size)
{
    pthread_mutex_lock(&budget->lock);
    struct mapping *mapping = idle_mapping(budget, size);
    if (mapping)
        LIST_REMOVE(mapping, link);
    else
        mapping = new_mapping(size);
    if (mapping)
        LIST_INSERT_HEAD(&budget->mappings[IN_USE], mapping, link);
    pthread_mutex_unlock(&budget->lock);
    return mapping;
}

bool mapping_extend(struct budget *budget, struct mapping *mapping, size_t size)
{
    if (size <= mapping->mapped)
        return true;
    size_t mapped = 2 * size;
    char *data = map_aligned(mapped);
    if (!data)
        return false;
    pthread_mutex_lock(&budget->lock);
    bool moved = mremap(mapping->data, mapping->mapped, mapped, MREMAP_MAYMOVE | MREMAP_FIXED,
                        data) != MAP_FAILED;
    if (moved) {
        mapping->data = data;
        mapping->mapped = mapped;
    }
    pthread_mutex_unlock(&budget->lock);
    if (!moved)
        munmap(data, mapped);
    return moved;
}

bool mapping_claim(struct budget *budget, struct mapping *mapping, size_t size, bool is_small)
{
    pthread_mutex_lock(&budget->lock);
    /* The mapping claims its spare pages before the charge, as a charge may reclaim spare pages. */
    mapping->claimed = min_size(size, mapping->resident);
    bool charged = charge_locked(budget, size - mapping->claimed, is_small);
    if (charged) {
        mapping->claimed = size;
        if (size >= mapping->resident) {
            mapping->resident = size;
            mapping->last_filled = clock_now();
        }
    }
    pthread_mutex_unlock(&budget->lock);
    return charged;
}

void mapping_release(struct budget *budget, struct mapping *mapping)
{
    pthread_mutex_lock(&budget->lock);
    if (mapping->claimed == mapping->resident)
        mapping->last_filled = clock_now();
    mapping->claimed = 0;
    LIST_REMOVE(mapping, link);
    LIST_INSERT_HEAD(&budget->mappings[mapping->mapped > HUGE_PAGE ? IDLE_HUGE : IDLE_SMALL],
                     mapping, link);
    pthread_mutex_unlock(&budget->lock);
}
