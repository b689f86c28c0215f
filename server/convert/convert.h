/* `quantd convert`: a model's folder in, and a quantized one out. */
#pragma once

/* Returns the exit status. */
int convert_main(int argc, char **argv);
