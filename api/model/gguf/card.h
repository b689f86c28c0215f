/* The keys of GGUF that come from the front matter of a model's card, README.md. */
#pragma once

#include "api/base/file.h"
#include "api/model/gguf/description.h"

/* The keys' prefix must be "general.". A card that cannot be read gets a note, and no error. */
void describe_card(struct description *);
/* A repository's name with spaces for hyphens, and a capital for each word that has none. */
struct file_path title_of(struct bytes name);
