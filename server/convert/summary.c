#include "server/convert/summary.h"

#include <stdio.h>

#include "api/model/containers/gguf.h"
#include "api/model/report.h"
#include "api/model/selection.h"
#include "server/convert/arguments.h"

enum { WORST_SHOWN = 3 };

static void print_types(const struct model_plan *plan)
{
    const char *before = "Types: ";
    for (const struct gguf_type *type = gguf_types; type->name; type++) {
        size_t count = 0;
        for (size_t i = 0; i < plan->steps.count; i++)
            count += gguf_type_of_step(&plan->steps.first[i]) == type;
        if (count) {
            printf("%s%zu %s", before, count, type->name);
            before = ", ";
        }
    }
    puts("");
}

static void print_loss(const struct model_plan *plan, struct weight_loss loss)
{
    if (!isfinite(sqnr_db(loss.plain)))
        return;
    printf("SQNR:  %5.1f dB", sqnr_db(loss.plain));
    if (plan->importance && isfinite(sqnr_db(loss.weighted)))
        printf(", and %.1f dB weighted by importance", sqnr_db(loss.weighted));
    printf("%s. That is of the weights, and not of predictions\n",
           plan->widened.derived.inner ? ", against the source as widened" : "");
}

static void print_missing_importance(const struct model_plan *plan)
{
    size_t without = 0, partial = 0;
    for (const struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++) {
        without += step->format.searches && !step->has_importance;
        partial += step->has_importance && step->lacks_some_importance;
    }
    if (without || partial)
        printf("The importance has no data for %zu tensors, and lacks some for %zu more\n", without,
               partial);
}

static void print_missing_search(const struct model_plan *plan)
{
    size_t unsearched = 0;
    for (const struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++)
        unsearched += is_converted(step) && !step->format.searches;
    if (unsearched && plan->importance)
        printf("Importance has no effect on %zu tensors, as their type has no search\n",
               unsearched);
    else if (unsearched && param_choice(plan->params, P_WEIGHT_METHOD) == METHOD_MSE)
        printf("%zu tensors have minmax's result, as no search is known to predict better in their "
               "scheme\n",
               unsearched);
}

static void print_worst(const struct model_plan *plan)
{
    const struct step *worst[WORST_SHOWN + 1] = {0}; /* the last takes what falls off the list */
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = step_by_name(plan, i);
        double sqnr = sqnr_db(weighted_loss(step));
        if (!isfinite(sqnr))
            continue;
        size_t place = WORST_SHOWN;
        while (place && (!worst[place - 1] || sqnr < sqnr_db(weighted_loss(worst[place - 1])))) {
            worst[place] = worst[place - 1];
            place--;
        }
        worst[place] = step;
    }
    for (size_t i = 0; i < WORST_SHOWN && worst[i]; i++) {
        printf("%s %5.1f dB  ", i ? "      " : "Worst:", sqnr_db(weighted_loss(worst[i])));
        print_safely(bytes_of(worst[i]->tensor->entry.name), stdout);
        puts("");
    }
}

static void print_share(const struct model_plan *plan)
{
    double in_layers = 0, converted = 0;
    for (const struct step *step = plan->steps.first; step < plan->steps.first + plan->steps.count;
         step++) {
        double bytes = is_layer_weight(plan, step) ? (double)tensor_bytes(step->tensor) : 0;
        in_layers += bytes;
        converted += is_converted(step) ? bytes : 0;
    }
    if (in_layers > 0)
        printf("Converted %.0f%% of the layers' bytes", floor(100 * converted / in_layers));
    else
        printf("Converted what targets names");
    unsigned used = schemes_of_steps(plan->steps), overridden = used & ~scheme_bit(plan->scheme);
    if (overridden)
        printf(", some in %s", scheme_names(overridden).text);
    bool has_groups = false;
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++)
        has_groups |= (used & scheme_bit(scheme)) && scheme->block_columns == GROUP_SIZE;
    if (has_groups)
        printf(", with group size %zu", plan->group_size);
    const char *joint = ", for ";
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        if (serves_runtime(plan, runtime)) {
            printf("%s%s", joint, runtime_titles[runtime]);
            joint = " and ";
        }
    }
    puts("");
}

static void print_left_out(const struct other_files *files)
{
    const char *before = "Left out of the folder: ";
    for (struct bytes names = buffer_bytes(&files->left_out); names.size; before = ", ") {
        fputs(before, stdout);
        print_safely(bytes_split(&names, '\0'), stdout);
    }
    if (files->left_out.size)
        puts("");
}

static size_t file_bytes(const struct model_plan *plan)
{
    struct file_layout layout = {.steps = plan->steps};
    lay_out_file(plan, plan->source->shards, &layout);
    size_t bytes = layout.header.size + layout.data_bytes;
    file_layout_free(plan->account, &layout);
    return bytes;
}

void print_summary(const struct model_plan *plan, const struct other_files *files,
                   const struct target_folder *target)
{
    struct totals totals = plan_totals(plan);
    if (is_for_gguf(plan->scheme))
        totals.bytes_out = file_bytes(plan);
    printf("%s: %.1f MB to %.1f MB, with ", plan->scheme->name, (double)totals.bytes_in / 1e6,
           (double)totals.bytes_out / 1e6);
    if (totals.converted)
        printf("%zu tensors converted%s", totals.converted, totals.widened ? ", " : " ");
    if (totals.widened)
        printf("%zu %swidened to bfloat16 ", totals.widened, totals.converted ? "" : "tensors ");
    printf(totals.converted || totals.widened ? "and %zu copied\n" : "%zu tensors copied\n",
           totals.copied);
    if (is_for_gguf(plan->scheme))
        print_types(plan);
    else if (totals.converted)
        print_share(plan);
    print_loss(plan, totals.loss);
    print_worst(plan);
    print_missing_search(plan);
    if (plan->importance)
        print_missing_importance(plan);
    print_left_out(files);
    for (struct bytes notes = buffer_bytes(&plan->notes); notes.size; puts(""))
        print_safely(bytes_split(&notes, '\n'), stdout);
    fputs(target ? "What became of each tensor is in "
                 : "This was a dry run, so nothing was written.",
          stdout);
    if (target)
        print_safely(bytes_of(target_report_path(target).text), stdout);
    puts("");
}
