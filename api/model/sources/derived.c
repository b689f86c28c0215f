#include "api/model/sources/derived.h"

static const struct recipe *recipe_of(const struct derived_source *derived,
                                      const struct source_tensor *tensor)
{
    return &BUFFER_ITEMS(&derived->recipes, struct recipe)[tensor->number];
}

static const struct input *inputs_of(const struct derived_source *derived,
                                     const struct source_tensor *tensor)
{
    return &BUFFER_ITEMS(&derived->inputs, struct input)[recipe_of(derived, tensor)->first_input];
}

/* A computed tensor has no bytes until all of its inputs have all of theirs. */
static size_t available(const struct source *source, const struct source_tensor *tensor)
{
    const struct derived_source *derived = (const struct derived_source *)source;
    const struct source *inner = derived->source.inner;
    const struct recipe *recipe = recipe_of(derived, tensor);
    const struct input *inputs = inputs_of(derived, tensor);
    if (!recipe->read)
        return inner->available(inner, inputs->tensor);
    for (size_t i = 0; i < recipe->input_count; i++)
        if (inner->available(inner, inputs[i].tensor) < tensor_bytes(inputs[i].tensor))
            return 0;
    return tensor_bytes(tensor);
}

static const char *read_bytes(const struct source *source, struct source_reader *reader,
                              const struct source_tensor *tensor, size_t offset, size_t size)
{
    const struct derived_source *derived = (const struct derived_source *)source;
    const struct recipe *recipe = recipe_of(derived, tensor);
    struct reading reading = {
        derived,        reader, NULL, tensor, inputs_of(derived, tensor), recipe->input_count,
        recipe->details};
    if (!recipe->read)
        return read_input(&reading, reading.inputs->tensor, offset, size);
    for (const struct source *link = source; link->inner; link = link->inner) {
        struct buffer *storage = reading.scratch ? &reading.scratch->next : &reader->scratch;
        if (!storage->data && !BUFFER_ADD(reader->account, storage, struct scratch))
            return NULL;
        reading.scratch = BUFFER_ITEMS(storage, struct scratch);
    }
    return recipe->read(&reading, offset, size);
}

static void visit_stored(const struct source *source, const struct source_tensor *tensor,
                         tensor_visitor *visit, void *context)
{
    const struct derived_source *derived = (const struct derived_source *)source;
    for (size_t i = 0; i < recipe_of(derived, tensor)->input_count; i++)
        source_visit_stored(derived->source.inner, inputs_of(derived, tensor)[i].tensor, visit,
                            context);
}

struct derived_source *derived_open(struct source_chain *chain, const struct source *inner)
{
    struct buffer *storage = &chain->first;
    while (storage->data)
        storage = &BUFFER_ITEMS(storage, struct derived_source)->next;
    struct derived_source *derived = BUFFER_ADD(inner->account, storage, struct derived_source);
    if (!derived)
        return NULL;
    derived->engine = chain->engine;
    derived->source =
        (struct source){inner->account, inner->is_whole, inner->bytes_at_once,
                        available,      read_bytes,      visit_stored,
                        inner,          inner->facts,    .stored_bytes = inner->stored_bytes};
    return derived;
}

static void append(struct derived_source *derived, struct buffer *buffer, const void *item,
                   size_t size)
{
    if (!derived->source.account->error->code)
        buffer_append(derived->source.account, buffer, (struct bytes){item, size});
}

static void add_tensor(struct derived_source *derived, const struct source_tensor *tensor,
                       struct recipe recipe)
{
    recipe.first_input = BUFFER_COUNT(&derived->inputs, struct input);
    append(derived, &derived->tensors, tensor, sizeof *tensor);
    append(derived, &derived->recipes, &recipe, sizeof recipe);
}

void derived_keep(struct derived_source *derived, const struct source_tensor *tensor)
{
    add_tensor(derived, tensor, (struct recipe){.label = NO_INDEX});
    derived_add_input(derived, (struct input){.tensor = tensor});
}

void derived_add(struct derived_source *derived, struct source_tensor like, struct recipe recipe)
{
    struct entry *entry = &like.entry;
    entry->end = entry->dtype == DTYPE_COUNT
                     ? tensor_bytes(&like)
                     : dtype_bytes(entry->dtype, tensor_rows(&like) * tensor_columns(&like));
    entry->begin = 0;
    recipe.label = derived->labels.size;
    size_t length = strlen(entry->name), padding = -recipe.details_bytes % sizeof(size_t);
    append(derived, &derived->labels, recipe.details_bytes ? recipe.details : "",
           recipe.details_bytes);
    append(derived, &derived->labels, &(size_t){0}, padding);
    recipe.details_bytes += padding;
    append(derived, &derived->labels, entry->dims, entry->rank * sizeof(size_t));
    append(derived, &derived->labels, entry->name, length);
    /* The name's NULs also align the next label. */
    append(derived, &derived->labels, &(size_t){0}, sizeof(size_t) - length % sizeof(size_t));
    add_tensor(derived, &like, recipe);
}

void derived_add_input(struct derived_source *derived, struct input input)
{
    append(derived, &derived->inputs, &input, sizeof input);
    if (derived->source.account->error->code)
        return;
    struct recipe *recipes = BUFFER_ITEMS(&derived->recipes, struct recipe);
    recipes[BUFFER_COUNT(&derived->recipes, struct recipe) - 1].input_count++;
}

/* The buffers no longer move, so pointers into them can be set. */
static void place_tensor(struct derived_source *derived, size_t number)
{
    struct source_tensor *tensor = &BUFFER_ITEMS(&derived->tensors, struct source_tensor)[number];
    struct shard *shard = &derived->source.shards[tensor->shard->number];
    if (!shard->count++)
        shard->tensors = tensor;
    tensor->shard = shard;
    tensor->number = number;
    struct recipe *recipe = &BUFFER_ITEMS(&derived->recipes, struct recipe)[number];
    if (recipe->details_bytes)
        recipe->details = derived->labels.data + recipe->label;
    if (recipe->label != NO_INDEX) {
        tensor->entry.dims =
            (const size_t *)(derived->labels.data + recipe->label + recipe->details_bytes);
        tensor->entry.name = (const char *)(tensor->entry.dims + tensor->entry.rank);
    }
}

const struct source *derived_finish(struct derived_source *derived)
{
    struct source *source = &derived->source;
    source->shard_count = derived->source.inner->shard_count;
    if (source->account->error->code || !source_make_room(source, source->shard_count))
        return NULL;
    for (size_t i = 0; i < source->shard_count; i++) {
        const struct shard *inner = &derived->source.inner->shards[i];
        source->shards[i] =
            (struct shard){i, .metadata = inner->metadata, .metadata_count = inner->metadata_count,
                           .is_extra = inner->is_extra};
    }
    source->tensor_count = BUFFER_COUNT(&derived->tensors, struct source_tensor);
    for (size_t i = 0; i < source->tensor_count; i++)
        place_tensor(derived, i);
    return source_sort(source) ? source : NULL;
}

const struct source *before_renaming(const struct source *source)
{
    while (source->inner && ((const struct derived_source *)source)->renames)
        source = source->inner;
    return source;
}

const struct source_tensor *origin_in(const struct source *source,
                                      const struct source_tensor *tensor)
{
    const struct source_tensor *origin = tensor;
    for (const struct source *end = before_renaming(source); source != end;
         source = source->inner) {
        const struct derived_source *derived = (const struct derived_source *)source;
        if (!recipe_of(derived, origin)->input_count)
            return NULL;
        origin = inputs_of(derived, origin)->tensor;
    }
    return strcmp(origin->entry.name, tensor->entry.name) ? origin : NULL;
}
