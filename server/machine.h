/* What the machine, our affinity and our cgroups (v1 or v2) let us use. */
#pragma once

#include <stddef.h>

struct machine {
    size_t cpus, memory;
    size_t more_threads; /* that the cgroups let us start */
};

/* Reads /proc and /sys under `root`, which is empty but in tests. */
struct machine machine_measure(const char *root);

/* Raises the limit on descriptors towards `wanted`, and returns what it is then. */
size_t machine_allow_descriptors(size_t wanted);
/* The same for threads, which cgroups limit too. The user's other processes do not count. */
size_t machine_allow_threads(size_t wanted);
