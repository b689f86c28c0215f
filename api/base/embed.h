#pragma once

/* Defines `name` as the text of a file, by its path from the top of the source. */
#define EMBED(name, path)                                                             \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" \
            ".incbin \"" SOURCE_DIR "/" path "\"\n.byte 0\n.popsection");             \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator */
