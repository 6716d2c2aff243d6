/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/journal.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/hot.h"
#include "engine/base/varint.h"

#define LENGTH_SIZE sizeof(uint16_t)
#define SHORT_STRING_LIMIT 255
#define NAME_LIMIT 200

/* What each further string of an event needs at least: its length, and room for an ellipsis. */
#define STRING_RESERVE (LENGTH_SIZE + 4)

struct xp_sent_chunk {
    struct xp_sent_chunk *earlier;
    uint32_t sequence;
    bool is_unsent; /* It has stars that the collector's copy lacks. */
    size_t length;
    unsigned char events[];
};

void xp_journal_open(xp_journal_t *journal, xp_segment_t *segment, const xp_chunk_header_t *header,
                     unsigned char *buffer, size_t size)
{
    *journal = (xp_journal_t){.segment = segment, .header = *header, .size = size};
    journal->buffer = buffer;
}

static bool push(xp_journal_t *journal)
{
    xp_ring_t ring = xp_trace_ring(journal->segment);

    return xp_ring_push(&ring, &journal->header, sizeof journal->header, journal->buffer,
                        journal->length);
}

static void keep_copy(xp_journal_t *journal)
{
    struct xp_sent_chunk *copy = malloc(sizeof *copy + journal->length);

    if (copy) {
        *copy = (struct xp_sent_chunk){.earlier = journal->copies,
                                       .sequence = journal->header.sequence,
                                       .length = journal->length};
        memcpy(copy->events, journal->buffer, journal->length);
        journal->copies = copy;
    }
}

static void send_corrections(xp_journal_t *journal)
{
    for (struct xp_sent_chunk *copy = journal->copies; copy; copy = copy->earlier) {
        if (copy->is_unsent) {
            xp_ring_t ring = xp_trace_ring(journal->segment);
            xp_chunk_header_t header = journal->header;

            header.sequence = copy->sequence;
            copy->is_unsent =
                !xp_ring_push(&ring, &header, sizeof header, copy->events, copy->length);
        }
    }
}

static void free_copies(xp_journal_t *journal)
{
    for (struct xp_sent_chunk *copy = journal->copies, *earlier; copy; copy = earlier) {
        earlier = copy->earlier;
        free(copy);
    }
    journal->copies = NULL;
}

static void send_chunk(xp_journal_t *journal)
{
    if (journal->segment && !push(journal)) {
        journal->losses++;
        xp_count(journal->segment, XP_COUNTER_TRACE_RECORDS, 1);
    } else if (journal->segment && journal->keeps_copies) {
        keep_copy(journal);
    }
    journal->header.sequence++;
    journal->sent += journal->length;
    journal->length = journal->published = 0;

    xp_slot_t *slot = xp_lease_slot(&journal->claim);
    if (slot) {
        atomic_store(&slot->length, 0);
        atomic_store(&slot->sequence, journal->header.sequence);
        atomic_thread_fence(memory_order_release); /* Only then may the events be overwritten. */
    }
}

XP_HOT void xp_journal_event(xp_journal_t *journal, xp_event_type_t type, const uint64_t *numbers,
                             size_t count)
{
    if (journal->size - journal->length < XP_EVENT_MAX_SIZE) {
        send_chunk(journal);
    }
    unsigned char *at = journal->buffer + journal->length;

    journal->event = journal->length;
    *at++ = (unsigned char)type;
    *at++ = (unsigned char)(count << 4);
    for (size_t i = 0; i < count; i++) {
        at = xp_varint_put(at, numbers[i]);
    }
    journal->length = (size_t)(at - journal->buffer);
}

/* How long the event's next string may be, so that those after it still fit. */
static size_t room_for_string(const xp_journal_t *journal, size_t limit)
{
    size_t strings_left = XP_EVENT_MAX_STRINGS - (journal->buffer[journal->event + 1] & 15U);
    size_t room = journal->event + XP_EVENT_MAX_SIZE - journal->length - LENGTH_SIZE - 1 -
                  (strings_left - 1) * STRING_RESERVE;

    return limit < room ? limit : room;
}

static char *next_string(const xp_journal_t *journal)
{
    return (char *)journal->buffer + journal->length + LENGTH_SIZE;
}

static void end_string(xp_journal_t *journal, size_t length)
{
    uint16_t stored = (uint16_t)length;

    next_string(journal)[length] = '\0';
    memcpy(journal->buffer + journal->length, &stored, sizeof stored);
    journal->length += LENGTH_SIZE + length + 1;
    journal->buffer[journal->event + 1]++;
}

XP_HOT void xp_journal_bytes(xp_journal_t *journal, const char *bytes, size_t length, size_t limit)
{
    size_t room = room_for_string(journal, limit);

    length = length < room ? length : room;
    if (length > 0) {
        memcpy(next_string(journal), bytes, length);
    }
    end_string(journal, length);
}

void xp_journal_string(xp_journal_t *journal, const char *string)
{
    xp_journal_bytes(journal, string, string ? strlen(string) : 0, SHORT_STRING_LIMIT);
}

xp_text_t xp_journal_open_text(xp_journal_t *journal, size_t limit)
{
    *next_string(journal) = '\0';
    return (xp_text_t){.data = next_string(journal), .size = room_for_string(journal, limit) + 1};
}

void xp_journal_close_text(xp_journal_t *journal, const xp_text_t *text)
{
    end_string(journal, text->length);
}

bool xp_journal_redacted(xp_journal_t *journal, const xp_secrets_t *secrets, const char *bytes,
                         size_t length, size_t limit)
{
    xp_text_t text = xp_journal_open_text(journal, limit);

    xp_redact_text(&text, secrets, bytes, length);
    xp_journal_close_text(journal, &text);
    return !text.cut;
}

void xp_journal_pair_name(xp_journal_t *journal, xp_pair_list_t list, const xp_secrets_t *secrets,
                          const xp_field_t *field)
{
    XP_JOURNAL(journal, XP_EVENT_PAIR, list);

    xp_text_t text = xp_journal_open_text(journal, NAME_LIMIT);
    if (field->kind == XP_FIELD_PARAMETER) {
        /* A query string such as ?ann@example.org is all name. */
        xp_redact_text(&text, secrets, field->name, field->name_length);
    } else {
        xp_text_add_bytes(&text, field->name, field->name_length);
    }
    xp_journal_close_text(journal, &text);
}

void xp_journal_pair(xp_journal_t *journal, xp_pair_list_t list, const xp_secrets_t *secrets,
                     const xp_field_t *field)
{
    xp_journal_pair_name(journal, list, secrets, field);

    xp_text_t text = xp_journal_open_text(journal, XP_PAIR_VALUE_LIMIT);
    xp_redact_field(&text, secrets, field);
    xp_journal_close_text(journal, &text);
    journal->cut_values += text.cut;
}

void xp_journal_cut(xp_journal_t *journal, const char *what, uint64_t count)
{
    if (count > 0) {
        XP_JOURNAL(journal, XP_EVENT_CUT, count);
        xp_journal_string(journal, what);
    }
}

XP_HOT void xp_journal_publish(xp_journal_t *journal)
{
    xp_slot_t *slot = xp_lease_slot(&journal->claim);

    if (!slot) {
        return;
    }
    if (journal->length > journal->claim.capacity) {
        send_chunk(journal);
        return;
    }
    memcpy(slot->events + journal->published, journal->buffer + journal->published,
           journal->length - journal->published);
    journal->published = journal->length;
    atomic_store_explicit(&slot->length, (uint32_t)journal->length, memory_order_release);
}

/* How many of an event's strings, from the first, may hold the application's data. */
static size_t data_strings(xp_event_type_t type)
{
    switch (type) {
    case XP_EVENT_CALL:
    case XP_EVENT_END:
    case XP_EVENT_ENDPOINT:
    case XP_EVENT_ROUTE:
    case XP_EVENT_TARGET:
        return 1;
    case XP_EVENT_ANNOTATION:
    case XP_EVENT_ERROR:
    case XP_EVENT_JOB:
    case XP_EVENT_PAIR:
        return 2;
    default:
        return 0;
    }
}

/* @return whether a secret was found */
static bool overwrite_events(unsigned char *events, size_t size, const xp_secrets_t *secrets)
{
    bool is_changed = false;

    for (unsigned char *at = events; at < events + size;) {
        size_t with_data = data_strings(*at++);
        unsigned counts = *at++;

        for (unsigned numbers = counts >> 4; numbers > 0; at++) {
            numbers -= *at < 0x80;
        }
        for (size_t i = 0; i < (counts & 15U); i++) {
            uint16_t length;

            memcpy(&length, at, sizeof length);
            if (i < with_data) {
                is_changed |= xp_secrets_overwrite(secrets, (char *)at + LENGTH_SIZE, length);
            }
            at += LENGTH_SIZE + length + 1;
        }
    }
    return is_changed;
}

void xp_journal_overwrite(xp_journal_t *journal, const xp_secrets_t *secrets)
{
    xp_slot_t *slot = xp_lease_slot(&journal->claim);

    overwrite_events(journal->buffer, journal->length, secrets);
    if (slot) {
        /* No length changes, so a reader of the slot sees whole events throughout. */
        memcpy(slot->events, journal->buffer, journal->published);
        /* The rest of the slot still holds earlier chunks. */
        memset(slot->events + journal->published, 0, journal->claim.capacity - journal->published);
    }
    for (struct xp_sent_chunk *copy = journal->copies; copy; copy = copy->earlier) {
        copy->is_unsent |= overwrite_events(copy->events, copy->length, secrets);
    }
    send_corrections(journal);
}

bool xp_journal_close(xp_journal_t *journal, uint16_t flags)
{
    send_corrections(journal); /* Those that found the ring full. */
    free_copies(journal);
    journal->header.flags |= (uint16_t)(flags | XP_CHUNK_LAST);

    bool sent = push(journal);
    xp_lease_release(&journal->claim);
    return sent;
}

void xp_journal_abandon(xp_journal_t *journal)
{
    /* The collector holds the earlier chunks, until a last one says that nobody wants them. */
    if (journal->header.sequence > 0) {
        journal->length = 0;
        (void)xp_journal_close(journal, 0);
    }
    xp_lease_release(&journal->claim);
}
