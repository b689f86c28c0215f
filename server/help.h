/* What --help prints. docs/manpage.awk makes the manual page of these texts. */
#pragma once

/* For convert, measure or compare. */
void print_command_help(const char *command);
/* The service's options go between these two. */
extern const char service_help_start[], service_help_end[];
