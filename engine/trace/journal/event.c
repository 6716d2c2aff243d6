/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/event.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/encoding/wire.h"

static bool read_string(const char **string, xp_wire_t *cursor, apr_pool_t *pool)
{
    size_t available = (size_t)(cursor->end - cursor->at);
    uint16_t length;

    if (available <= sizeof length) {
        return false;
    }
    memcpy(&length, cursor->at, sizeof length);

    const char *bytes = (const char *)cursor->at + sizeof length;
    if (length >= available - sizeof length || bytes[length] != '\0') {
        return false;
    }
    *string = xp_ascii_length(bytes, length) == length ? bytes : xp_text_clean(bytes, length, pool);
    cursor->at += sizeof length + length + 1;
    return true;
}

bool xp_record_event_read(xp_record_event_t *event, size_t *offset, const xp_chunk_t *chunk,
                          apr_pool_t *pool)
{
    /* Copying is several times as fast as the string instruction that gcc would clear it with. */
    static const xp_record_event_t blank = {.strings = {"", "", "", "", "", ""}};
    xp_wire_t cursor = {chunk->events + *offset, chunk->events + chunk->length, false};

    if (cursor.end - cursor.at < 2) {
        return false;
    }
    size_t number_count = cursor.at[1] >> 4;
    size_t string_count = cursor.at[1] & 15U;

    *event = blank;
    event->type = cursor.at[0];
    cursor.at += 2;
    if (number_count > XP_EVENT_MAX_NUMBERS || string_count > XP_EVENT_MAX_STRINGS) {
        return false;
    }
    for (size_t i = 0; i < number_count; i++) {
        event->numbers[i] = xp_wire_number(&cursor, UINT64_MAX);
    }
    for (size_t i = 0; i < string_count; i++) {
        if (!read_string(&event->strings[i], &cursor, pool)) {
            return false;
        }
    }
    *offset = (size_t)(cursor.at - chunk->events);
    return !cursor.damaged;
}
