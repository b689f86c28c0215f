"""Writes engine/codecs/codebook_entries.c: python record_codebooks.py >FILE, then clang-format. It needs gguf.

The entries are facts of the format. Each is recorded as a number whose digits pick its levels, lowest digit first.
"""

import gguf
import numpy as np

print("/* The groups that GGUF's IQ2 and IQ3 types choose from. tests/oracle/record_codebooks.py wrote them. */")
print('#include "engine/codecs/codebook.h"')
for name in "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S":
    kind = getattr(gguf.quants, name)
    kind.init_grid()
    levels, digits = np.unique(kind.grid[0, 0], return_inverse=True)
    digits = digits.reshape(kind.grid[0, 0].shape)
    cells = digits @ len(levels) ** np.arange(digits.shape[1])
    print(f"\nconst uint16_t {name.lower()}_entries[{len(cells)}] = {{{', '.join(map(str, cells))}}};")
