/* A Hugging Face folder, seen as the file that llama.cpp's convert_hf_to_gguf.py would write. */
#pragma once

#include "api/model/plan.h"

/* Sets the plan's source to one with GGUF's names and keys. */
bool see_folder_as_gguf(struct model_plan *, bool widens_all);
