#include "api/ops/operation.h"

#include "api/params/quantizer.h"

bool task_settle(struct task *task)
{
    if (task->is_settled)
        return true;
    task->is_settled = true;
    override_profile(task->params);
    return profile_attach(task->profile_hold, task->params) && check_profile_digest(task->params) &&
           task->check(task) && task->on_settled(task);
}
