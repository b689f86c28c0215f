/* A container is a format of models. Only its own folder knows which one it is. */
#pragma once

#include "api/base/document.h"
#include "api/model/plan.h"

/* A new file, which starts zeroed but for its first three members. Gaps between outputs are zeros.
 */
struct file_layout {
    struct steps steps;
    const struct shard *shard; /* which gives the metadata */
    size_t part;               /* its number, in a split result */
    struct buffer header;      /* all that comes before the data */
    struct buffer offsets;
    size_t data_bytes;
};

typedef void document_printer(const struct model_plan *, struct document *);

/* The first member of whatever writes a model's files. A lone file has a null name. */
struct model_files {
    bool (*add_weights)(struct model_files *, const char *name, struct file_layout *);
    bool (*add_document)(struct model_files *, const char *name, document_printer *);
};

struct container {
    const char *title;
    bool is_folder;
    const struct scheme *schemes; /* a null name ends them */
    const char
        *scheme_for_size; /* that a plan with a size starts from; null if it cannot fit one */
    /* Null unless it can write a type of this name. */
    const struct tensor_type *(*type_named)(const char *name);
    /* Why no other container will do for a source and a target, or null. It may be null itself. */
    const char *(*why_required)(const struct model_plan *);
    /* Makes the steps, and may put derived sources over the plan's. */
    bool (*make_steps)(struct model_plan *);
    /* Decides what depends on the steps' importance. May be null. */
    bool (*finish_plan)(struct model_plan *);

    /* 0 for an output that it does not store. A step that copies has only OUTPUT_CODES. */
    size_t (*output_bytes)(const struct step *, enum output);
    /* Writes the header, and sets each output's offset. */
    bool (*lay_out)(const struct model_plan *, struct file_layout *);
    bool (*list_files)(const struct model_plan *, struct model_files *);

    /* Appends the configuration that loaders need, if there is any. May be null. */
    bool (*report_config)(const struct model_plan *, struct document *);
    /* Appends members to a converted tensor's line in the report, with a comma after each. */
    void (*report_step)(const struct model_plan *, const struct step *, struct document *);
    document_printer *summarize; /* appends lines for a person */
};

/* These are null if there is none. Letter case does not matter. */
const struct scheme *scheme_named(const struct container *, struct bytes name);
/* A type by its own name, or else a scheme's main type. */
const struct tensor_type *type_named(const struct container *, struct bytes name);
/* Gives a plan one of its container's schemes, or null, and that scheme's main type. */
void set_scheme(struct model_plan *, const struct scheme *);

/* Refuses any of these parameters, as the scheme does what `why` says and has no use for them. */
bool check_not_given(const struct model_plan *, param_set, const char *why);
/* Of all its outputs together. */
size_t step_bytes_out(const struct model_plan *, const struct step *);

bool lay_out_file(const struct model_plan *, struct file_layout *);
void file_layout_free(struct account *, struct file_layout *);

/* Where an output of one of the file's steps starts in its data; NO_INDEX if it is not stored. */
static inline size_t *output_offset(const struct file_layout *layout, const struct step *step,
                                    enum output output)
{
    return &BUFFER_ITEMS(&layout->offsets,
                         size_t)[(size_t)(step - layout->steps.first) * OUTPUTS + output];
}
