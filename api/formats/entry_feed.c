#include "api/formats/entry_feed.h"

static bool begin_tensor(struct sink *sink, const struct entry *entry, size_t number)
{
    assert(entry->dims);
    struct shape shape = shape_of(entry->dims, entry->rank);
    struct beginning beginning = {TYPED_BY_CLIENT, entry->dtype, .shape = &shape, .entry = number};
    return sink->begin(sink, &beginning);
}

bool feed_entries(struct entry_feed *feed, struct index index, struct sink *sink,
                  struct bytes *bytes)
{
    for (; feed->entry < index.count; feed->entry++) {
        const struct entry *entry = &index.entries[feed->entry];
        if (feed->offset < entry->begin)
            feed->offset += bytes_take(bytes, entry->begin - feed->offset).size;
        if (feed->offset < entry->begin)
            return true;
        struct bytes part = bytes_take(bytes, entry->end - feed->offset);
        feed->offset += part.size;
        if (entry->is_wanted && !feed->is_in_tensor && !begin_tensor(sink, entry, feed->entry))
            return false;
        if (entry->is_wanted && !sink->write(sink, part))
            return false;
        feed->is_in_tensor = feed->offset < entry->end;
        if (feed->is_in_tensor)
            return true;
        if (entry->is_wanted && !sink->end(sink, NULL))
            return false;
    }
    return true;
}
