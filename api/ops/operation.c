#include "api/ops/operation.h"

#include "api/params/quantizer.h"

bool task_finalize_params(struct task *task)
{
    if (task->params_are_final)
        return true;
    task->params_are_final = true;
    override_profile(task->params);
    return profile_attach(task->profile_hold, task->params) && check_profile_digest(task->params) &&
           task->check(task) && task->on_params_final(task);
}
