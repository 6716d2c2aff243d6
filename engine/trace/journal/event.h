/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_EVENT_H
#define XP_TRACE_JOURNAL_EVENT_H

#include "engine/trace/journal/format.h"

/** A chunk in private memory. A trace's chunks are listed by run, then by sequence. */
typedef struct xp_chunk_t {
    struct xp_chunk_t *next;
    size_t length;
    xp_chunk_header_t header;
    unsigned char events[];
} xp_chunk_t;

typedef struct {
    uint32_t type;
    uint64_t numbers[XP_EVENT_MAX_NUMBERS];
    const char *strings[XP_EVENT_MAX_STRINGS]; /* valid UTF-8, in the chunk or in the pool */
} xp_record_event_t;

/**
 * Read the event at `*offset` and step past it. The chunk may hold any bytes.
 * @return false if there is no whole event there; the offset then stays
 */
bool xp_record_event_read(xp_record_event_t *event, size_t *offset, const xp_chunk_t *chunk,
                          apr_pool_t *pool);

#endif
