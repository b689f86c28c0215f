/* `quantd convert`: a model's folder or GGUF file in, and a quantized one out. */
#pragma once

/* Returns the exit status. */
int convert_main(int argc, char **argv);
