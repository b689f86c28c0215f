#include "engine/codecs/codebook.h"

#include <pthread.h>

static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;

static size_t digit_of(const struct codebook *book, size_t cell, size_t place)
{
    while (place--)
        cell /= book->near.level_count;
    return cell % book->near.level_count;
}

/* Of entries that are as near, the earlier comes first. */
static void list_nearest(const uint16_t *distances, const uint32_t *words, size_t entries,
                         size_t count, uint32_t *list)
{
    uint16_t kept[CANDIDATES(LONGEST_GROUP)];
    assert(count);
    for (size_t entry = 0; entry < entries; entry++) {
        if (entry >= count && distances[entry] >= kept[count - 1])
            continue;
        size_t place = entry < count ? entry : count - 1;
        for (; place && kept[place - 1] > distances[entry]; place--) {
            kept[place] = kept[place - 1];
            list[place] = list[place - 1];
        }
        kept[place] = distances[entry];
        list[place] = words[entry];
    }
}

static void make_tables(const struct codebook *book)
{
    size_t size = book->near.group_size, entries = book->entry_count, cells = 1;
    uint32_t words[MOST_ENTRIES] = {0};
    int16_t levels[LONGEST_GROUP][MOST_ENTRIES];
    for (size_t i = 0; i < size; i++, cells *= book->near.level_count) {
        for (size_t entry = 0; entry < entries; entry++) {
            size_t digit = digit_of(book, book->entries[entry], i);
            book->tables->levels[entry][i] = levels[i][entry] = book->levels[digit];
            words[entry] |= (uint32_t)(entry << ENTRY_SHIFT | (size_t)book->fields[digit]
                                                                  << i * FIELD_BITS(size));
        }
    }
    for (size_t cell = 0; cell < cells; cell++) {
        uint16_t distances[MOST_ENTRIES] = {0};
        for (size_t i = 0; i < size; i++) {
            int16_t level = book->levels[digit_of(book, cell, i)];
            for (size_t entry = 0; entry < entries; entry++)
                distances[entry] +=
                    (uint16_t)((levels[i][entry] - level) * (levels[i][entry] - level));
        }
        list_nearest(distances, words, entries, CANDIDATES(size),
                     book->tables->candidates + cell * CANDIDATES(size));
    }
}

const struct codebook_tables *tables_of(const struct codebook *book)
{
    if (!book->tables->is_made) {
        pthread_mutex_lock(&making);
        if (!book->tables->is_made)
            make_tables(book);
        book->tables->is_made = true;
        pthread_mutex_unlock(&making);
    }
    return book->tables;
}
