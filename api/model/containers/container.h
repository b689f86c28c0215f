/* A container gives the results of a plan their names, and their places in a file. */
#pragma once

#include "api/base/document.h"
#include "api/model/plan.h"

/* A new file. It starts zeroed, but for its steps. What lies between its outputs is zeros. */
struct file_layout {
    struct steps steps;
    struct buffer header; /* all that comes before the data */
    struct buffer offsets;
    size_t data_bytes;
};

struct container {
    /* 0 for an output that it does not store. A step that copies has only OUTPUT_CODES. */
    size_t (*output_bytes)(const struct step *, enum output);
    /* Writes the header, and sets each output's offset. The shard gives the metadata. */
    bool (*lay_out)(const struct model_plan *, const struct shard *, struct file_layout *);
    /* These append members to the report, each with a comma after it. */
    void (*report_model)(const struct model_plan *, struct document *);
    void (*report_step)(const struct model_plan *, const struct step *, struct document *);
};

extern const struct container compressed_tensors_container, gguf_container;

/* Of all its outputs together. */
size_t step_bytes_out(const struct model_plan *, const struct step *);

bool lay_out_file(const struct model_plan *, const struct shard *, struct file_layout *);
void file_layout_free(struct account *, struct file_layout *);

/* Where an output of one of the file's steps starts in its data; NO_INDEX if it is not stored. */
static inline size_t *output_offset(const struct file_layout *layout, const struct step *step,
                                    enum output output)
{
    return &BUFFER_ITEMS(&layout->offsets,
                         size_t)[(size_t)(step - layout->steps.first) * OUTPUTS + output];
}
