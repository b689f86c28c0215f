/* Compares the kernels of the instruction set named, for emulators that Criterion cannot run on. */
#include <stdio.h>
#include <string.h>

#include "tests/engine/compare_kernels.h"

int main(int argc, char **argv)
{
    for (const struct isa *isa = isas; argc == 2 && isa->name; isa++) {
        if (!strcmp(isa->name, argv[1])) {
            size_t differences = compare_kernels(isa->kernels);
            printf("%s: %zu differences from the scalar reference\n", isa->name, differences);
            return differences != 0;
        }
    }
    fputs("name an instruction set of this build\n", stderr);
    return 2;
}
