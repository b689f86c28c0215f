#include <stdio.h>
#include <unistd.h>

#include "server/machine.h"
#include "tests/support/daemon.h"

/* Measures a root that a shell script lays out, where $G is its cgroup folder. */
static struct machine measure(const char *script)
{
    SCOPED_FOLDER root = temporary_folder();
    cr_assert_eq(shell("set -e; cd %s; G=sys/fs/cgroup; mkdir -p proc/self $G/a/b $G/memory/a "
                       "$G/cpu,cpuacct; %s",
                       root.text, script),
                 0);
    return machine_measure(root.text);
}

Test(machine, cgroup_v2_limits_of_any_ancestor_count)
{
    struct machine machine = measure(
        "echo 0::/a/b >proc/self/cgroup; echo max >$G/a/b/memory.max; echo 5000 >$G/a/memory.max;"
        "echo 50000 100000 >$G/a/b/cpu.max; echo max 100000 >$G/cpu.max; echo 64 >$G/a/pids.max; "
        "echo 4 >$G/a/pids.current");
    cr_expect(machine.memory == 5000 && machine.cpus == 1 && machine.more_threads == 60);
}

Test(machine, cgroup_v1_limits_count_also_where_only_the_top_is_mounted)
{
    struct machine machine =
        measure("printf '4:memory:/a\\n2:cpu,cpuacct:/docker/x\\n' >proc/self/cgroup;"
                "echo 7000 >$G/memory/a/memory.limit_in_bytes; cd $G/cpu,cpuacct;"
                "echo 100000 | tee cpu.cfs_quota_us >cpu.cfs_period_us");
    cr_expect(machine.memory == 7000 && machine.cpus == 1);
}

Test(machine, no_limit_leaves_the_whole_machine)
{
    struct machine bare = measure("true");
    struct machine machine = measure("echo 2:cpu,cpuacct:/ >proc/self/cgroup; cd $G/cpu,cpuacct;"
                                     "echo -1 >cpu.cfs_quota_us; echo 100000 >cpu.cfs_period_us");
    cr_expect(machine.cpus == bare.cpus && machine.memory == bare.memory && bare.memory > MIB);
}
