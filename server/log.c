#include "server/log.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/base/clock.h"

enum { QUEUE_BYTES = 1 << 20 };
/* The writer rests between batches, so that a busy server makes no system call per line. */
#define REST (10 * MILLISECOND)

struct log {
    enum log_level lowest;
    pthread_t thread;
    atomic_uint_fast64_t dropped;

    pthread_mutex_t lock;
    pthread_cond_t has_lines;
    bool closing;
    size_t filling, size; /* callers fill one queue while the other is written */
    char queues[2][QUEUE_BYTES];
};

/* Whole lines of up to PIPE_BUF at a time, which a pipe never mixes with another writer's. */
static void write_lines(struct log *log, struct bytes lines)
{
    while (lines.size) {
        const char *last = memrchr(lines.data, '\n', lines.size < PIPE_BUF ? lines.size : PIPE_BUF);
        ssize_t written = write(STDERR_FILENO, lines.data, (size_t)(last - lines.data) + 1);
        if (written > 0) {
            bytes_take(&lines, (size_t)written);
        } else {
            bytes_split(&lines, '\n');
            atomic_fetch_add(&log->dropped, 1);
        }
    }
}

static void *write_batches(void *argument)
{
    struct log *log = argument;
    for (bool closing = false; !closing;) {
        pthread_mutex_lock(&log->lock);
        while (!log->size && !log->closing)
            pthread_cond_wait(&log->has_lines, &log->lock);
        struct bytes lines = {log->queues[log->filling], log->size};
        log->filling ^= 1;
        log->size = 0;
        closing = log->closing;
        pthread_mutex_unlock(&log->lock);
        write_lines(log, lines);
        nanosleep(&(struct timespec){.tv_nsec = closing ? 0 : REST}, NULL);
    }
    return NULL;
}

struct log *log_open(enum log_level lowest)
{
    struct log *log = calloc(1, sizeof *log);
    if (!log)
        return NULL;
    log->lowest = lowest;
    pthread_mutex_init(&log->lock, NULL);
    pthread_cond_init(&log->has_lines, NULL);
    if (!pthread_create(&log->thread, NULL, write_batches, log))
        return log;
    free(log);
    return NULL;
}

void log_close(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    log->closing = true;
    pthread_cond_signal(&log->has_lines);
    pthread_mutex_unlock(&log->lock);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (!pthread_timedjoin_np(log->thread, NULL, &deadline))
        free(log);
}

bool log_wants(const struct log *log, enum log_level level)
{
    return level >= log->lowest;
}

uint64_t log_dropped(const struct log *log)
{
    return atomic_load(&log->dropped);
}

static void write_time(struct writer *writer)
{
    static _Thread_local struct { /* gmtime_r takes a lock, so each second is spelt once */
        time_t second;
        char text[32];
    } last;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_sec != last.second)
        strftime(last.text, sizeof last.text, "%FT%T", gmtime_r(&now.tv_sec, &(struct tm){0}));
    last.second = now.tv_sec;
    write_text(writer, last.text);
    size_t point = writer->size;
    write_integer(writer, 1000 + now.tv_nsec / MILLISECOND); /* the 1 keeps the leading zeros */
    writer->data[point] = '.';
}

void log_begin(struct log_line *line, enum log_level level, const char *event)
{
    static const char *const names[] = {[LOG_DEBUG] = "debug",
                                        [LOG_REQUEST] = "info",
                                        [LOG_INFO] = "info",
                                        [LOG_WARN] = "warn",
                                        [LOG_ERROR] = "error"};
    _Static_assert(sizeof line->text <= PIPE_BUF, "a line is written whole");
    line->writer = WRITER_ON(line->text);
    write_text(&line->writer, "{\"time\":\"");
    write_time(&line->writer);
    write_text(&line->writer, "Z\"");
    log_text(line, "level", names[level]);
    log_text(line, "event", event);
}

static void write_key(struct log_line *line, const char *key)
{
    write_bytes(&line->writer, (struct bytes){",\"", 2});
    write_text(&line->writer, key);
    write_bytes(&line->writer, (struct bytes){"\":", 2});
}

void log_text(struct log_line *line, const char *key, const char *value)
{
    write_key(line, key);
    write_json_string(&line->writer, bytes_of(value));
}

void log_integer(struct log_line *line, const char *key, int64_t value)
{
    write_key(line, key);
    write_integer(&line->writer, value);
}

void log_end(struct log *log, struct log_line *line)
{
    write_text(&line->writer, "}\n");
    size_t size = line->writer.size;
    pthread_mutex_lock(&log->lock);
    if (size > QUEUE_BYTES - log->size || line->text[size - 1] != '\n') {
        atomic_fetch_add(&log->dropped, 1);
    } else {
        memcpy(log->queues[log->filling] + log->size, line->text, size);
        log->size += size;
        pthread_cond_signal(&log->has_lines);
    }
    pthread_mutex_unlock(&log->lock);
}

void log_message(struct log *log, enum log_level level, const char *event, const char *format, ...)
{
    if (!log_wants(log, level))
        return;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct log_line line;
    log_begin(&line, level, event);
    log_text(&line, "message", message);
    log_end(log, &line);
}
