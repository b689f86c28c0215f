#include "server/convert/summary.h"

#include <stdio.h>

#include "api/model/report.h"
#include "server/convert/arguments.h"

enum { WORST_SHOWN = 3 };

static void print_loss(const struct model_plan *plan, struct weight_loss loss)
{
    if (!isfinite(sqnr_db(loss.plain)))
        return;
    printf("SQNR:  %5.1f dB", sqnr_db(loss.plain));
    if (plan->importance && isfinite(sqnr_db(loss.weighted)))
        printf(", and %.1f dB weighted by importance", sqnr_db(loss.weighted));
    printf("%s. That is of the weights, and not of predictions\n",
           plan->source->facts.is_widened ? ", against the source as widened" : "");
}

static void print_use_of_importance(const struct model_plan *plan)
{
    size_t without = 0, partial = 0, fed_back = 0;
    FOR_EACH_STEP (step, plan->steps) {
        without += step->format.searches && !uses_importance(step);
        partial += uses_importance(step) && step->lacks_some_importance;
        fed_back += step->format.feeds_back;
    }
    if (fed_back)
        printf("Error feedback, which lowers SQNR and improves predictions, is in %zu of the "
               "tensors\n",
               fed_back);
    if (without || partial)
        printf("The importance has no data for %zu of the tensors, and lacks some for %zu more\n",
               without, partial);
}

static void print_missing_search(const struct model_plan *plan)
{
    size_t unsearched = 0;
    FOR_EACH_STEP (step, plan->steps)
        unsearched += is_converted(step) && !step->format.searches;
    if (unsearched && plan->importance)
        printf("Importance has no effect on %zu of the tensors, as their type has no search\n",
               unsearched);
    else if (unsearched && param_choice(plan->params, P_WEIGHT_METHOD) == METHOD_MSE)
        printf("%zu tensors have minmax's result, as no search is known to predict better in their "
               "scheme\n",
               unsearched);
}

static void print_worst(const struct driver *driver)
{
    const struct model_plan *plan = driver->plan;
    const struct step *worst[WORST_SHOWN + 1] = {0}; /* the last takes what falls off the list */
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = step_by_name(plan, i);
        double sqnr = sqnr_db(weighted_loss(driver, step));
        if (!isfinite(sqnr))
            continue;
        size_t place = WORST_SHOWN;
        while (place &&
               (!worst[place - 1] || sqnr < sqnr_db(weighted_loss(driver, worst[place - 1])))) {
            worst[place] = worst[place - 1];
            place--;
        }
        worst[place] = step;
    }
    for (size_t i = 0; i < WORST_SHOWN && worst[i]; i++) {
        printf("%s %5.1f dB  ", i ? "      " : "Worst:", sqnr_db(weighted_loss(driver, worst[i])));
        print_safely(bytes_of(worst[i]->tensor->entry.name), stdout);
        puts("");
    }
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

static void print_lines(struct bytes lines)
{
    for (; lines.size; puts(""))
        print_safely(bytes_split(&lines, '\n'), stdout);
}

void print_summary(const struct model_writer *writer, const struct other_files *files)
{
    const struct model_plan *plan = writer->driver.plan;
    const struct target_folder *target = writer->target;
    struct totals totals = totals_of(&writer->driver);
    if (plan->size)
        printf("Within %.1f MB", (double)plan->size / 1e6);
    else
        fputs(plan->scheme->name, stdout);
    printf(": %.1f MB to %.1f MB, with ", (double)totals.bytes_in / 1e6,
           (double)writer->weight_bytes / 1e6);
    if (totals.converted)
        printf("%zu tensors converted%s", totals.converted, totals.widened ? ", " : " ");
    if (totals.widened)
        printf("%zu %swidened to bfloat16 ", totals.widened, totals.converted ? "" : "tensors ");
    printf(totals.converted || totals.widened ? "and %zu copied\n" : "%zu tensors copied\n",
           totals.copied);
    struct document lines = {.account = plan->account};
    plan->container->summarize(plan, &lines);
    print_lines(buffer_bytes(&lines.text));
    buffer_free(plan->account, &lines.text);
    if (plan->adapter)
        puts("The adapter is merged into the weights");
    print_loss(plan, totals.loss);
    print_worst(&writer->driver);
    print_missing_search(plan);
    if (plan->importance)
        print_use_of_importance(plan);
    print_left_out(files);
    print_lines(buffer_bytes(&plan->notes));
    if (target && target->parts) {
        printf("It has %zu part%s. Give llama.cpp the first: ", target->parts,
               target->parts > 1 ? "s" : "");
        print_safely(bytes_of(target_path(target, 0).text), stdout);
        puts("");
    }
    fputs(target ? "What became of each tensor is in "
                 : "This was a dry run, so nothing was written.",
          stdout);
    if (target)
        print_safely(bytes_of(target_report_path(target).text), stdout);
    puts("");
}
