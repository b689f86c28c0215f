/* Exact search in double precision. A tile is a panel of queries against every row. */
#include "engine/analysis/recall.h"

#include <math.h>

#include "engine/centering.h"
#include "engine/values.h"

enum { MAX_QUERIES = 100, MAX_PANELS = (MAX_QUERIES + PANEL_QUERIES - 1) / PANEL_QUERIES };

struct neighbour {
    double distance;
    size_t row;
};

/* A heap with the farthest on top. */
struct nearest {
    size_t count, capacity;
    struct neighbour *heap;
};

enum { ALL_QUERIES = MAX_PANELS * PANEL_QUERIES };

/* The head of the scratch; the arrays follow it. */
struct search {
    struct nearest by_floats[ALL_QUERIES], by_codes[ALL_QUERIES];
    struct nearest *nearest; /* the one of those two that is being filled */
    const struct engine *engine;
    enum metric metric;
    size_t rows, columns;
    double *panels, *norms;
    float *vectors;
};

static size_t query_count(size_t rows)
{
    return min_size(rows, MAX_QUERIES);
}

static size_t panel_doubles(struct matrix matrix)
{
    return divide_up(query_count(matrix.rows), PANEL_QUERIES) * PANEL_QUERIES * matrix.columns;
}

size_t recall_scratch_bytes(struct matrix matrix, size_t candidates)
{
    return sizeof(struct search) +
           ALL_QUERIES * (NEIGHBOURS + candidates) * sizeof(struct neighbour) +
           (panel_doubles(matrix) + matrix.rows) * sizeof(double) +
           matrix.rows * matrix.columns * sizeof(float);
}

static bool is_farther(struct neighbour a, struct neighbour b)
{
    return a.distance > b.distance || (a.distance == b.distance && a.row > b.row);
}

static void heap_push(struct nearest *nearest, struct neighbour newcomer)
{
    struct neighbour *heap = nearest->heap;
    size_t place = nearest->count++;
    while (place && is_farther(newcomer, heap[(place - 1) / 2])) {
        heap[place] = heap[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    heap[place] = newcomer;
}

static void heap_replace_top(struct nearest *nearest, struct neighbour newcomer)
{
    struct neighbour *heap = nearest->heap;
    size_t place = 0;
    while (2 * place + 1 < nearest->count) {
        size_t child = 2 * place + 1;
        child += child + 1 < nearest->count && is_farther(heap[child + 1], heap[child]);
        if (is_farther(newcomer, heap[child]))
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = newcomer;
}

/* Keeps the newcomer if it is among the nearest so far. */
static void offer(struct nearest *nearest, struct neighbour newcomer)
{
    if (nearest->count < nearest->capacity)
        heap_push(nearest, newcomer);
    else if (!is_farther(newcomer, nearest->heap[0]))
        heap_replace_top(nearest, newcomer);
}

/* Places past the end repeat the last row, which fills up a panel. */
static const float *row_at(const struct search *search, size_t row)
{
    return search->vectors + min_size(row, search->rows - 1) * search->columns;
}

static double distance_from(const struct search *search, size_t row, double sum)
{
    if (search->metric == METRIC_COSINE) /* the query's own norm changes no order */
        return search->norms[row] > 0 ? -sum / search->norms[row] : 0;
    return search->metric == METRIC_DOT ? -sum : sum;
}

static void search_panel(void *context, size_t tile)
{
    const struct search *search = context;
    const struct kernels *kernels = search->engine->kernels;
    size_t first_query = tile * PANEL_QUERIES;
    double *queries = search->panels + first_query * search->columns;
    for (size_t column = 0; column < search->columns && !engine_stopped(search->engine); column++)
        for (size_t q = 0; q < PANEL_QUERIES; q++)
            queries[column * PANEL_QUERIES + q] = row_at(search, first_query + q)[column];

    struct panel panel = {.queries = queries, .columns = search->columns};
    for (size_t top = 0; top < search->rows && !engine_stopped(search->engine); top += PANEL_ROWS) {
        double sums[PANEL_ROWS][PANEL_QUERIES];
        for (size_t r = 0; r < PANEL_ROWS; r++)
            panel.rows[r] = row_at(search, top + r);
        if (search->metric == METRIC_L2)
            kernels->squared_distances(&panel, sums);
        else
            kernels->dot_products(&panel, sums);
        for (size_t row = top; row < min_size(top + PANEL_ROWS, search->rows); row++)
            for (size_t q = 0; q < PANEL_QUERIES; q++)
                if (row != first_query + q)
                    offer(&search->nearest[first_query + q],
                          (struct neighbour){distance_from(search, row, sums[row - top][q]), row});
    }
}

static void find_norms(struct search *search)
{
    for (size_t row = 0; row < search->rows && !engine_stopped(search->engine); row++) {
        struct loss sums = {0};
        const float *vector = row_at(search, row);
        search->engine->kernels->loss(vector, vector, vector, search->columns, &sums);
        search->norms[row] = sqrt(sums.squared_signal);
    }
}

static void find_nearest(struct search *search, enum metric metric, struct nearest *nearest)
{
    search->metric = metric;
    search->nearest = nearest;
    if (metric == METRIC_COSINE)
        find_norms(search);
    engine_run(search->engine, divide_up(query_count(search->rows), PANEL_QUERIES), search_panel,
               search);
}

static float finite_or_zero(float value)
{
    return fabsf(value) < INFINITY ? value : 0;
}

static void take_floats(struct search *search, const float *values, bool as_signs)
{
    size_t count = search->rows * search->columns;
    for (size_t at = 0; at < count && !engine_stopped(search->engine); at += STOP_INTERVAL)
        for (size_t i = at; i < min_size(at + STOP_INTERVAL, count); i++)
            search->vectors[i] = as_signs ? (float)(values[i] > 0) : finite_or_zero(values[i]);
}

static void take_codes(struct search *search, const struct round_trip *trip, struct span values)
{
    struct engine one_thread = {.kernels = search->engine->kernels};
    const struct plan *plan = &trip->forward;
    int32_t codes[CHUNK];
    for (size_t done = 0; done < values.count && !engine_stopped(search->engine); done += CHUNK) {
        struct span chunk = span_part(values, done, CHUNK);
        if (plan->block_size || is_minifloat(plan->type)) {
            restore(trip, &one_thread, chunk, search->vectors + done);
        } else {
            plan_run(plan, &one_thread, chunk, codes);
            one_thread.kernels->widen[unpacked_type(plan->type)](codes, search->vectors + done,
                                                                 chunk.count);
        }
    }
}

/* How many of the candidates are nearer than this row; SIZE_MAX if it is none of them. */
static size_t rank_among(const struct nearest *candidates, size_t row)
{
    const struct neighbour *found = candidates->heap, *end = found + candidates->count;
    while (found < end && found->row != row)
        found++;
    if (found == end)
        return SIZE_MAX;
    size_t nearer = 0;
    for (const struct neighbour *other = candidates->heap; other < end; other++)
        nearer += is_farther(*found, *other);
    return nearer;
}

static struct search *lay_out(void *scratch, const struct engine *engine, struct matrix matrix,
                              size_t candidates)
{
    struct search *search = scratch;
    *search = (struct search){.engine = engine, .rows = matrix.rows, .columns = matrix.columns};
    struct neighbour *heaps = (struct neighbour *)(search + 1);
    for (size_t query = 0; query < ALL_QUERIES; query++, heaps += NEIGHBOURS + candidates) {
        search->by_floats[query] = (struct nearest){0, NEIGHBOURS, heaps};
        search->by_codes[query] = (struct nearest){0, candidates, heaps + NEIGHBOURS};
    }
    search->panels = (double *)heaps;
    search->norms = search->panels + panel_doubles(matrix);
    search->vectors = (float *)(search->norms + matrix.rows);
    return search;
}

struct recall recall_at_10(const struct round_trip *trip, const struct engine *engine,
                           struct matrix matrix, enum metric metric, size_t candidates,
                           void *scratch)
{
    assert(matrix.rows > NEIGHBOURS && matrix.columns && candidates >= NEIGHBOURS);
    struct search *search = lay_out(scratch, engine, matrix, candidates);
    take_floats(search, matrix.values, false);
    struct span floats = {DTYPE_FLOAT32, search->vectors, 0, matrix.rows * matrix.columns};
    if (matrix.offset)
        add_row((struct row){matrix.offset, matrix.columns}, engine, floats, search->vectors);
    find_nearest(search, metric, search->by_floats);

    if (matrix.offset)
        metric = METRIC_L2;
    if (trip->forward.form == FORM_SIGNS) { /* between zeros and ones, L2 is the Hamming distance */
        take_floats(search, matrix.values, true);
        metric = METRIC_L2;
    } else {
        take_codes(search, trip,
                   (struct span){DTYPE_FLOAT32, matrix.values, 0, matrix.rows * matrix.columns});
    }
    find_nearest(search, metric, search->by_codes);

    size_t queries = query_count(matrix.rows), kept = 0, found = 0;
    for (size_t query = 0; query < queries; query++) {
        for (size_t i = 0; i < search->by_floats[query].count; i++) {
            size_t rank =
                rank_among(&search->by_codes[query], search->by_floats[query].heap[i].row);
            kept += rank < NEIGHBOURS;
            found += rank < candidates;
        }
    }
    return (struct recall){(double)kept / (double)(queries * NEIGHBOURS),
                           (double)found / (double)(queries * NEIGHBOURS)};
}
