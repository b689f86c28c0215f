#include "api/model/containers/container.h"

size_t step_bytes_out(const struct model_plan *plan, const struct step *step)
{
    size_t bytes = 0;
    for (enum output output = 0; output < OUTPUTS; output++)
        bytes += plan->container->output_bytes(step, output);
    return bytes;
}

bool lay_out_file(const struct model_plan *plan, const struct shard *shard,
                  struct file_layout *layout)
{
    size_t count = layout->steps.count * OUTPUTS;
    size_t *offsets = buffer_extend(plan->account, &layout->offsets, count * sizeof(size_t));
    if (!offsets)
        return false;
    for (size_t i = 0; i < count; i++)
        offsets[i] = NO_INDEX;
    return plan->container->lay_out(plan, shard, layout);
}

void file_layout_free(struct account *account, struct file_layout *layout)
{
    buffer_free(account, &layout->header);
    buffer_free(account, &layout->offsets);
    *layout = (struct file_layout){0};
}
