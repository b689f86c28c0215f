/* Running the real binary on real folders. */
#pragma once

#include "tests/support/daemon.h"

/* Writes a file within the folder, making any folders on its way, and frees the contents. */
void save(struct path folder, const char *name, struct blob contents);
struct blob load(struct path folder, const char *name);

/* Runs shell text in the folder, with the binary as $quantd. Its output goes to the file `said`. */
int run_in(struct path folder, const char *script);

/* A new folder that holds `model`: one shard as shard_file() makes it, and this config.json. */
struct path folder_with_model(const char *config, const char *tensors);

/* A new folder whose `model` is a copy of one in tests/oracle/gguf. */
struct path folder_with_copy_of(const char *name);

void expect_in(struct path folder, const char *name, const char *part);
/* Neither `new` nor a hidden partial folder. */
void expect_nothing_left(struct path folder);
/* No command that this test has run took over 64 MiB. The test's own peak counts too. */
void expect_commands_stayed_small(void);
