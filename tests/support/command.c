#include "tests/support/command.h"

#include <stdio.h>
#include <sys/resource.h>

#include "tests/support/model.h"

void save(struct path folder, const char *name, struct blob contents)
{
    SCOPED_BLOB path = {0};
    blob_printf(&path, "%s/%s", folder.text, name);
    cr_assert_eq(shell("mkdir -p \"$(dirname '%s')\"", path.data), 0);
    FILE *file = fopen(path.data, "w");
    cr_assert(file && fwrite(contents.data, 1, contents.size, file) == contents.size &&
              !fclose(file));
    blob_free(&contents);
}

struct blob load(struct path folder, const char *name)
{
    SCOPED_BLOB path = {0};
    blob_printf(&path, "%s/%s", folder.text, name);
    return read_file(path.data);
}

int run_in(struct path folder, const char *script)
{
    return shell("quantd=$(realpath \"${QUANTD:-./quantd}\"); cd %s && { %s\n} >said 2>&1",
                 folder.text, script);
}

struct path folder_with_model(const char *config, const char *tensors)
{
    struct path folder = temporary_folder();
    struct blob text = {0};
    blob_printf(&text, "%s", config);
    save(folder, "model/config.json", text);
    save(folder, "model/model.safetensors", shard_file(tensors));
    return folder;
}

void expect_in(struct path folder, const char *name, const char *part)
{
    SCOPED_BLOB text = load(folder, name);
    cr_expect_not_null(strstr(text.data, part), "no %s in %s: %.600s", part, name, text.data);
}

void expect_nothing_left(struct path folder)
{
    cr_expect_eq(shell("cd %s; ! ls -A | grep -E 'new|partial'", folder.text), 0);
}

void expect_commands_stayed_small(void)
{
    SCOPED_BLOB maps = read_file("/proc/self/maps");
    if (strstr(maps.data, "libasan") || strstr(maps.data, "libtsan"))
        return;
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    cr_expect_leq(usage.ru_maxrss, 64 << 10, "a peak of %ld MiB", usage.ru_maxrss >> 10);
}

struct path folder_with_copy_of(const char *name)
{
    struct path folder = temporary_folder();
    cr_assert_eq(shell("cp -r " SOURCE_DIR "/tests/oracle/gguf/%s %s/model && chmod -R u+w %s",
                       name, folder.text, folder.text),
                 0);
    return folder;
}
