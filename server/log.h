/* One JSON line per event on stderr. A thread of its own writes them, so no caller ever blocks. */
#pragma once

#include "api/base/text.h"

/* LOG_REQUEST is shown as "info"; it is apart so that `warn` drops only the line per request. */
enum log_level { LOG_DEBUG, LOG_REQUEST, LOG_INFO, LOG_WARN, LOG_ERROR };

struct log;

/* Null if it cannot start. Any thread may use the log until log_close(), which frees it. */
struct log *log_open(enum log_level lowest);
/* Gives the lines that are waiting one second to go out. */
void log_close(struct log *);
bool log_wants(const struct log *, enum log_level);
/* The lines that found the queue full, or stderr closed. */
uint64_t log_dropped(const struct log *);

/* A line is built by log_begin() and any fields, and then queued by log_end(). */
struct log_line {
    struct writer writer;
    char text[4096]; /* an error's message, escaped, and a few short fields */
};
void log_begin(struct log_line *, enum log_level, const char *event);
void log_text(struct log_line *, const char *key, const char *value);
void log_integer(struct log_line *, const char *key, int64_t value);
void log_end(struct log *, struct log_line *);

/* A line with a `message` only. */
void log_message(struct log *, enum log_level, const char *event, const char *format, ...)
    PRINTF_LIKE(4, 5);
