#include "api/ops/operation.h"

#include "api/params/quantizer.h"

bool task_finalize_params(struct task *task)
{
    if (task->params_are_final)
        return true;
    task->params_are_final = true;
    override_profile(task->params);
    if (!profile_attach(task->profile_hold, task->params))
        return false;
    if (!check_profile_digest(task->params))
        return false;
    if (!task->check(task))
        return false;
    return task->choose_reply(task);
}
