/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_JOURNAL_H
#define XP_TRACE_JOURNAL_JOURNAL_H

#include "engine/trace/journal/slots.h"
#include "engine/redact/redact.h"

/**
 * Writes the events of format.h into a private buffer, and from there to the ring and the slot.
 * It belongs to one thread. Nothing here waits or fails: a chunk that the ring has no room for is
 * counted and lost. Nothing allocates, unless the caller sets `keeps_copies`.
 */
typedef struct {
    xp_segment_t *segment; /* NULL for a journal that is thrown away */
    xp_chunk_header_t header;
    xp_slot_claim_t claim; /* may be empty */
    unsigned char *buffer;
    size_t size;
    size_t length;
    size_t published; /* how much of the buffer the slot shows */
    size_t event;     /* where the latest event starts */
    uint64_t sent;    /* bytes in earlier chunks */
    uint32_t losses;
    uint32_t cut_values; /* of pairs, since the caller last reset this */
    bool keeps_copies;   /* of sent chunks until it is closed, for xp_journal_overwrite() */
    struct xp_sent_chunk *copies;
} xp_journal_t;

/** @param size from XP_EVENT_MAX_SIZE to XP_CHUNK_MAX_SIZE */
void xp_journal_open(xp_journal_t *journal, xp_segment_t *segment, const xp_chunk_header_t *header,
                     unsigned char *buffer, size_t size);

/** Start an event with its numbers. Its strings follow, by the calls below. */
void xp_journal_event(xp_journal_t *journal, xp_event_type_t type, const uint64_t *numbers,
                      size_t count);

#define XP_JOURNAL(journal, type, ...)                                                             \
    xp_journal_event(journal, type, (const uint64_t[]){__VA_ARGS__},                               \
                     sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

/** A string that holds no secret, cut at `limit` bytes. The collector mends its UTF-8. */
void xp_journal_bytes(xp_journal_t *journal, const char *bytes, size_t length, size_t limit);

/** The same for a short C string, or NULL. */
void xp_journal_string(xp_journal_t *journal, const char *string);

/** A string of at most `limit` bytes that the caller writes in place, and then closes. */
xp_text_t xp_journal_open_text(xp_journal_t *journal, size_t limit);
void xp_journal_close_text(xp_journal_t *journal, const xp_text_t *text);

/** A string passed through xp_redact_text(). @return false if it was cut */
bool xp_journal_redacted(xp_journal_t *journal, const xp_secrets_t *secrets, const char *bytes,
                         size_t length, size_t limit);

#define XP_PAIR_VALUE_LIMIT 2048

/** A PAIR event as far as its name. The caller adds the value. */
void xp_journal_pair_name(xp_journal_t *journal, xp_pair_list_t list, const xp_secrets_t *secrets,
                          const xp_field_t *field);

/** A whole PAIR event, redacted. */
void xp_journal_pair(xp_journal_t *journal, xp_pair_list_t list, const xp_secrets_t *secrets,
                     const xp_field_t *field);

/** A whole CUT event, unless the count is 0. */
void xp_journal_cut(xp_journal_t *journal, const char *what, uint64_t count);

/** Make the events so far visible, and safe from this process's death. */
void xp_journal_publish(xp_journal_t *journal);

/**
 * Put stars over secrets that were not yet known when the events were written. A sent chunk that
 * changes is sent again, if a copy of it was kept.
 */
void xp_journal_overwrite(xp_journal_t *journal, const xp_secrets_t *secrets);

/** Send the last chunk and free the slot. @return false if the ring had no room for it */
bool xp_journal_close(xp_journal_t *journal, uint16_t flags);

/** End a job's journal so that no trace comes of it. */
void xp_journal_abandon(xp_journal_t *journal);

/** Say when the journal's stack was last true, or that it is XP_STILL_THERE. */
static inline void xp_journal_date_stack(xp_journal_t *journal, uint64_t time_us)
{
    if (journal->claim.slot) {
        atomic_store_explicit(&journal->claim.slot->stack_us, time_us, memory_order_relaxed);
    }
}

/** Bytes written so far. */
static inline uint64_t xp_journal_size(const xp_journal_t *journal)
{
    return journal->sent + journal->length;
}

#endif
