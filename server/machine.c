#include "server/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/base/text.h"
#include "engine/dtype.h"

/* The first or second number in a cgroup's file, or 0 if it sets no limit ("max", or -1). */
static size_t read_limit(const char *folder, const char *name, bool second)
{
    char path[2 * PATH_MAX], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    long long value = strtoll(fgets(line, sizeof line, file) ? line : "", &rest, 10);
    fclose(file);
    if (second)
        value = strtoll(rest, NULL, 10);
    return value > 0 ? (size_t)value : 0;
}

/* Lowers `limit` to amount / unit, rounded up. A 0 in either means that there is no limit. */
static void lower(size_t *limit, size_t amount, size_t unit)
{
    if (amount && unit)
        *limit = min_size(*limit, divide_up(amount, unit));
}

/* Every ancestor's limits bind too. A container may see only the top, which is then its own. */
static void apply_cgroup(struct machine *machine, const char *root, const char *controllers,
                         const char *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, controllers);
    size_t top = strlen(folder);
    snprintf(folder + top, sizeof folder - top, "%s", group);
    for (char *end = strchr(folder, '\0'); end; end = strrchr(folder + top, '/')) {
        *end = '\0';
        lower(&machine->memory, read_limit(folder, "memory.max", false), 1);
        lower(&machine->memory, read_limit(folder, "memory.limit_in_bytes", false), 1);
        size_t most = read_limit(folder, "pids.max", false),
               running = read_limit(folder, "pids.current", false);
        if (most) /* at least 1, since lower() takes 0 for no limit */
            lower(&machine->more_threads, most > running ? most - running : 1, 1);
        lower(&machine->cpus, read_limit(folder, "cpu.max", false),
              read_limit(folder, "cpu.max", true));
        lower(&machine->cpus, read_limit(folder, "cpu.cfs_quota_us", false),
              read_limit(folder, "cpu.cfs_period_us", false));
    }
}

struct machine machine_measure(const char *root)
{
    struct machine machine = {(size_t)sysconf(_SC_NPROCESSORS_ONLN),
                              (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
                              SIZE_MAX};
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed))
        machine.cpus = (size_t)CPU_COUNT(&allowed);

    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "r");
    if (!file)
        return machine;
    while (fgets(line, sizeof line, file)) { /* ID:CONTROLLERS:GROUP */
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group)
            apply_cgroup(&machine, root, controllers, group);
    }
    fclose(file);
    return machine;
}

static size_t raise_limit(unsigned resource, size_t wanted)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    if (limit.rlim_cur < wanted) {
        limit.rlim_cur = min_size(wanted, limit.rlim_max);
        setrlimit(resource, &limit);
        getrlimit(resource, &limit);
    }
    return limit.rlim_cur;
}

size_t machine_allow_descriptors(size_t wanted)
{
    return raise_limit(RLIMIT_NOFILE, wanted);
}

size_t machine_allow_threads(size_t wanted)
{
    return min_size(raise_limit(RLIMIT_NPROC, wanted), machine_measure("").more_threads);
}
