/* What the machine, our affinity and our cgroups (v1 or v2) let us use. */
#pragma once

#include <stddef.h>

struct machine {
    size_t cpus, memory;
};

/* Reads /proc and /sys under `root`, which is empty but in tests. */
struct machine machine_measure(const char *root);

/* Raises the limit on descriptors towards `wanted`, and returns what it is then. */
size_t machine_allow_descriptors(size_t wanted);
