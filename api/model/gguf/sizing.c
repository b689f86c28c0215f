#include "api/model/gguf/sizing.h"

#include <stdlib.h>

#include "api/formats/gguf/header.h"
#include "api/model/container.h"
#include "api/model/gguf/estimates.h"
#include "api/model/gguf/layout.h"
#include "api/model/gguf/planning.h"

/* From the smallest up. A type with small blocks serves only rows that the others do not divide. */
#define FOR_LONG_ROWS "IQ2_XXS IQ2_XS IQ2_S Q2_K IQ3_XXS IQ3_S Q3_K IQ4_XS Q4_K Q5_K Q6_K Q8_0"
#define FOR_OTHER_ROWS "IQ4_NL Q4_1 Q5_0 Q5_1 Q8_0"

/* A change of one matrix to its next type that is worth having. */
struct upgrade {
    size_t matrix, from, to;
    double gain; /* for each byte */
};

struct knapsack {
    struct type_choices *matrices;
    size_t count, largest;
    size_t room; /* for those matrices */
    struct upgrade *upgrades;
    size_t upgrade_count;
    uint8_t *picks, *best_picks;
};

static size_t padded_bytes(const struct model_plan *plan, const struct step *step)
{
    size_t alignment = gguf_alignment(plan->source->facts.gguf_keys);
    return divide_up(gguf_output_bytes(step, OUTPUT_CODES), alignment) * alignment;
}

/* Of all files, with the types that the steps have now. A split is given room for its most parts.
 */
static size_t result_bytes(const struct model_plan *plan)
{
    struct file_layout layout = {.steps = plan->steps};
    size_t bytes = lay_out_file(plan, &layout) ? layout.header.size + layout.data_bytes : 0;
    file_layout_free(plan->account, &layout);
    size_t parts =
        plan->part_bytes ? min_size(2 * plan->size / plan->part_bytes + 2, plan->steps.count) : 0;
    return bytes + parts * (256 + gguf_alignment(plan->source->facts.gguf_keys));
}

static bool is_open_to_choice(const struct step *step)
{
    return is_converted(step) && !step->is_overridden && step->format.columns % GGUF_BLOCK == 0;
}

static struct type_choices type_choices_of(const struct model_plan *plan, struct step *step)
{
    struct type_choices choices = {.step = step};
    FOR_EACH_WORD (name, step->format.columns % SUPER_BLOCK ? FOR_OTHER_ROWS : FOR_LONG_ROWS) {
        const struct gguf_type *type = gguf_type_named(as_string(name).text);
        give_type(plan, step, type);
        if (step->is_measured || !type->needs_importance)
            choices.of[choices.count++] =
                (struct type_choice){type, .bytes = padded_bytes(plan, step)};
    }
    return choices;
}

/* Follows the lower convex hull of a matrix's choices, along which each upgrade gains less. */
static void list_upgrades(struct knapsack *sack, size_t matrix)
{
    const struct type_choices *choices = &sack->matrices[matrix];
    for (size_t from = 0;;) {
        struct upgrade best = {matrix, from, from, 0};
        for (size_t to = from + 1; to < choices->count; to++) {
            double gain = (choices->of[from].divergence - choices->of[to].divergence) /
                          ((double)(choices->of[to].bytes - choices->of[from].bytes) + 1);
            if (gain > best.gain)
                best = (struct upgrade){matrix, from, to, gain};
        }
        if (best.to == from)
            return;
        sack->upgrades[sack->upgrade_count++] = best;
        from = best.to;
    }
}

static int by_gain(const void *a, const void *b)
{
    const struct upgrade *x = a, *y = b;
    if (x->gain != y->gain)
        return x->gain > y->gain ? -1 : 1;
    if (x->matrix != y->matrix)
        return x->matrix < y->matrix ? -1 : 1;
    return x->from < y->from ? -1 : 1;
}

static void move_if_it_fits(const struct knapsack *sack, size_t matrix, size_t to, size_t *used)
{
    const struct type_choice *of = sack->matrices[matrix].of, *now = &of[sack->picks[matrix]];
    if (matrix == sack->largest || of[to].divergence > now->divergence ||
        *used - now->bytes + of[to].bytes > sack->room)
        return;
    *used += of[to].bytes - now->bytes;
    sack->picks[matrix] = (uint8_t)to;
}

/* Takes the upgrades in order while they fit, and then any others. Infinite if nothing fits. */
static double fill(const struct knapsack *sack, size_t pick_of_largest, size_t *used)
{
    memset(sack->picks, 0, sack->count);
    sack->picks[sack->largest] = (uint8_t)pick_of_largest;
    *used = 0;
    for (size_t i = 0; i < sack->count; i++)
        *used += sack->matrices[i].of[sack->picks[i]].bytes;
    if (*used > sack->room)
        return INFINITY;
    for (const struct upgrade *upgrade = sack->upgrades;
         upgrade < sack->upgrades + sack->upgrade_count; upgrade++)
        if (sack->picks[upgrade->matrix] == upgrade->from)
            move_if_it_fits(sack, upgrade->matrix, upgrade->to, used);
    double divergence = 0;
    for (size_t i = 0; i < sack->count; i++) {
        for (size_t to = sack->picks[i] + 1u; to < sack->matrices[i].count; to++)
            move_if_it_fits(sack, i, to, used);
        divergence += sack->matrices[i].of[sack->picks[i]].divergence;
    }
    return divergence;
}

/* An embedding can be a third of a model, which is too coarse a step for the order of upgrades. So
 * each of the largest matrix's types is tried. */
static void choose_types(const struct model_plan *plan, struct knapsack *sack)
{
    for (size_t i = 0; i < sack->count; i++) {
        list_upgrades(sack, i);
        if (tensor_bytes(sack->matrices[i].step->tensor) >
            tensor_bytes(sack->matrices[sack->largest].step->tensor))
            sack->largest = i;
    }
    qsort(sack->upgrades, sack->upgrade_count, sizeof *sack->upgrades, by_gain);
    double least = INFINITY;
    bool best_is_near_size = false;
    for (size_t pick = 0, used; pick < sack->matrices[sack->largest].count; pick++) {
        double divergence = fill(sack, pick, &used);
        bool is_near_size = used <= sack->room && sack->room - used <= plan->size / 50;
        /* A result within 2% of the size comes first, and among equals the least divergence. */
        if (is_near_size == best_is_near_size ? divergence > least || isinf(divergence)
                                              : best_is_near_size)
            continue;
        least = divergence;
        best_is_near_size = is_near_size;
        memcpy(sack->best_picks, sack->picks, sack->count);
    }
    for (size_t i = 0; i < sack->count; i++)
        give_type(plan, sack->matrices[i].step, sack->matrices[i].of[sack->best_picks[i]].type);
}

/* Takes the steps through each scheme's types, to find the one whose size is nearest. */
static bool take_nearest_scheme(struct model_plan *plan)
{
    const struct scheme *nearest = plan->scheme;
    double least = INFINITY;
    for (const struct scheme *scheme = gguf_schemes; strcmp(scheme->name, "MXFP4_MOE") != 0;
         scheme++) {
        set_scheme(plan, scheme);
        if (!give_types(plan))
            return false;
        double distance = fabs((double)result_bytes(plan) - (double)plan->size);
        nearest = distance < least ? scheme : nearest;
        least = fmin(distance, least);
    }
    set_scheme(plan, nearest);
    return true;
}

static bool fit(struct model_plan *plan, struct knapsack *sack)
{
    FOR_EACH_STEP (step, plan->steps) {
        if (!is_open_to_choice(step))
            continue;
        struct type_choices *choices = &sack->matrices[sack->count++];
        *choices = type_choices_of(plan, step);
        give_type(plan, step, choices->of[0].type);
        sack->room += choices->of[0].bytes;
    }
    size_t least = result_bytes(plan);
    if (least > plan->size)
        return fail(plan->account->error, INVALID_PARAMETER,
                    "--size is %zu bytes, and the least that can be reached is %zu%s", plan->size,
                    least, plan->importance ? "" : ", or less with --importance");
    sack->room += plan->size - least;
    if (!estimate_divergences(plan, sack->matrices, sack->count))
        return false;
    if (sack->count)
        choose_types(plan, sack);
    buffer_printf(plan->account, &plan->notes,
                  "The types were chosen to fit %zu bytes. %s is only the nearest scheme, by which "
                  "the file names its type\n",
                  plan->size, plan->scheme->name);
    return !plan->account->error->code;
}

bool fit_size(struct model_plan *plan)
{
    if (result_bytes(plan) <= plan->size) /* in Q8_0, which the plan starts from */
        return !plan->account->error->code;
    size_t count = plan->steps.count;
    struct buffer matrices = {0}, upgrades = {0}, picks = {0};
    struct knapsack sack = {
        .matrices = buffer_extend(plan->account, &matrices, count * sizeof(struct type_choices)),
        .upgrades =
            buffer_extend(plan->account, &upgrades, count * MOST_CHOICES * sizeof(struct upgrade)),
        .picks = buffer_extend_zeroed(plan->account, &picks, 2 * count)};
    sack.best_picks = sack.picks ? sack.picks + count : NULL;
    bool ok = sack.matrices && sack.upgrades && sack.picks && take_nearest_scheme(plan) &&
              fit(plan, &sack);
    buffer_free(plan->account, &picks);
    buffer_free(plan->account, &upgrades);
    buffer_free(plan->account, &matrices);
    return ok;
}
