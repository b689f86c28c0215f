#include "api/ops/subtask.h"

#include "api/ops/tensor_task.h"

enum { PREALLOCATED_BYTES = 32 << 10 }; /* so that a small tensor costs no malloc */

static bool reply_as_the_whole_does(struct task *task)
{
    task->wants_text = ((struct subtask *)task)->whole->wants_text;
    return true;
}

bool subtask_open(struct subtask *self, struct task *whole, const struct operation *operation)
{
    if (!buffer_reserve(whole->account, &self->preallocated, PREALLOCATED_BYTES))
        return false;
    account_open_inner(whole->account, &self->account, &self->preallocated);
    self->whole = whole;
    self->task = (struct task){&self->account,
                               &self->params,
                               whole->profile_hold,
                               whole->engine,
                               .choose_reply = reply_as_the_whole_does,
                               .result = {.account = &self->account}};
    if (!params_copy(&self->params, whole->params, &self->account))
        return false;
    self->params.given &= ~BIT(P_TENSORS);
    self->params.accepted &= ~BIT(P_TENSORS);
    return tensor_task_open(&self->task, operation);
}

static bool add_profile_use(struct subtask *self)
{
    struct profile_use *total = &self->whole->profile_use, part = self->task.profile_use;
    total->totals.values += part.totals.values;
    total->totals.clipped += part.totals.clipped;
    total->totals.squares += part.totals.squares;
    total->misfit_rows += part.misfit_rows;
    if (!part.columns.sums)
        return true;
    if (!total->columns.sums)
        total->columns =
            (struct column_sums){buffer_extend_zeroed(self->whole->account, &self->column_sums,
                                                      part.columns.width * sizeof(double)),
                                 .width = part.columns.width};
    if (!total->columns.sums)
        return false;
    total->columns.count += part.columns.count;
    for (size_t i = 0; i < part.columns.width; i++)
        total->columns.sums[i] += part.columns.sums[i];
    return true;
}

bool subtask_finish(struct subtask *self)
{
    if (!self->task.finish(&self->task) || self->account.error->code)
        return false;
    self->whole->values += self->task.values;
    figures_add(&self->whole->figures, &self->task.figures);
    return check_not_stopped(self->task.engine, self->account.error) && add_profile_use(self);
}

void subtask_close(struct subtask *self)
{
    account_close_inner(self->whole->account);
}
