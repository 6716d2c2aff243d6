/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_RING_H
#define XP_SHM_RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * A bounded queue of records in shared memory: any number of writers in any process, one reader.
 *
 * All zero is an empty ring. Writers never block, allocate or make a system call, so they may run
 * in a signal handler. A writer that dies or stops in mid-record costs that record alone: the
 * reader delivers the records behind it at once, and takes its space back before the ring fills.
 * Every record has a checksum, so the reader never delivers one that was overwritten, and it
 * repairs the ring's own counters. One writer's records arrive in its order.
 */
typedef struct {
    struct xp_ring_shared *shared;
    unsigned char *bytes;
    size_t capacity;
} xp_ring_t;

/** Bytes of the region that the ring keeps for itself. */
#define XP_RING_OVERHEAD 128

/** How long an unfinished record may hold its space, and how long once it holds half the ring. */
#define XP_RING_PATIENCE_NS 2000000000ULL
#define XP_RING_CROWDED_PATIENCE_NS 15000000ULL

/**
 * A view of `region`, which is aligned to 64 bytes and at least 1 KiB. Touches no memory, so it
 * costs nothing to make one for each use. Every user must give the same size.
 */
xp_ring_t xp_ring_at(void *region, size_t size);

/** The longest record that this ring takes: a quarter of it. */
size_t xp_ring_max_record(const xp_ring_t *ring);

/**
 * Copy in one record made of `head` followed by `body`; either may be empty.
 * @return false if the ring is full or the record too long; the caller counts the drop
 */
bool xp_ring_push(const xp_ring_t *ring, const void *head, size_t head_length, const void *body,
                  size_t body_length);

/** Notes where the head stands now and then, which tells the age of what lies below. */
typedef struct {
    uint64_t overdue_below;
    uint64_t head;
    uint64_t since_ns;
} xp_ring_watch_t;

/** The reader's private state. Zero it, then set `buffer` and `buffer_size`. */
typedef struct {
    void *buffer; /* Receives each record. Longer records than it holds count as lost. */
    size_t buffer_size;
    /* NULL, or whether a record must not stay in the ring once it has been read. */
    bool (*must_erase)(const void *record, size_t length);
    uint64_t lost; /* Records abandoned or damaged. The caller may take and reset this. */
    xp_ring_watch_t usual;
    xp_ring_watch_t crowded;
} xp_ring_reader_t;

/** `record` is the reader's buffer: a private copy, valid until the callback returns. */
typedef void xp_ring_visit_fn(void *context, const void *record, size_t length);

/**
 * Deliver every finished record and free its space. One thread of one process may call this; a
 * new reader goes on where the last one stopped, and no record is delivered twice.
 * @param now_ns a monotonic clock
 * @return the number of records delivered
 */
size_t xp_ring_drain(const xp_ring_t *ring, xp_ring_reader_t *reader, uint64_t now_ns,
                     xp_ring_visit_fn *visit, void *context);

#endif
