/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_SLOTS_H
#define XP_TRACE_JOURNAL_SLOTS_H

#include "engine/shm/ring.h"
#include "engine/shm/segment.h"
#include "engine/trace/journal/format.h"

/*
 * The segment's trace region: the ring of chunks, and a slot for each journal in flight.
 *
 * A slot shows the events that its journal has not yet sent. That is how a request is seen before
 * it ends, and what is left of it when its worker dies. A journal works without a slot too.
 */

enum {
    XP_HTTPD_SLOTS = 1536,
    XP_PHP_SLOTS = 512,
    XP_SLOT_COUNT = XP_HTTPD_SLOTS + XP_PHP_SLOTS,
    XP_HTTPD_SLOT_SIZE = 1024,
    XP_PHP_SLOT_SIZE = 8192,
    XP_SLOT_SITE_SIZE = 96,
};

/** PHP waits at the journal's stack, which so stays true. */
#define XP_STILL_THERE UINT64_MAX

typedef struct {
    _Atomic uint64_t seal; /* made from the owner and the header, once that is written */
    xp_chunk_header_t header;
    _Atomic uint32_t sequence; /* of the chunk that `events` belong to */
    _Atomic uint32_t length;

    /* In PHP's slots only: when the journal's stack was last true, or XP_STILL_THERE. */
    _Atomic uint64_t stack_us;

    /* In httpd's slots only. */
    _Atomic uint32_t phase;       /* xp_phase_t */
    _Atomic uint32_t php_runs;    /* counted by the probe */
    _Atomic uint64_t withheld;    /* set by the probe: see xp_withheld_bits() */
    char site[XP_SLOT_SITE_SIZE]; /* for the request's jobs; "" if the name is too long */

    unsigned char events[];
} xp_slot_t;

/** One use of a slot. It outlives that use safely: the slot then no longer bears its seal. */
typedef struct {
    xp_slot_t *slot;         /* NULL for none */
    _Atomic uint64_t *owner; /* the slot's; 0 when it is free */
    uint64_t seal;
    size_t capacity; /* of `events` */
} xp_slot_claim_t;

xp_ring_t xp_trace_ring(xp_segment_t *segment);

/**
 * This process as a slot's owner. It makes system calls, so keep the result until a fork.
 * Where there is no /proc, as in a chroot, it uses the pid namespace that an earlier call saw.
 */
uint64_t xp_slot_owner_self(void);

static inline uint32_t xp_slot_owner_pid(uint64_t owner)
{
    return (uint32_t)owner;
}

/** Take a slot for a journal, without waiting. The lease is empty if all are taken. */
xp_slot_claim_t xp_slot_claim(xp_segment_t *segment, uint64_t owner,
                              const xp_chunk_header_t *header);

/** httpd's slot for this trace, for the probe. The lease is empty if there is none. */
xp_slot_claim_t xp_slot_find_httpd(xp_segment_t *segment, const xp_trace_id_t *id);

/** The slot, or NULL if it has been freed or overwritten since. */
static inline xp_slot_t *xp_lease_slot(const xp_slot_claim_t *claim)
{
    return claim->slot &&
                   atomic_load_explicit(&claim->slot->seal, memory_order_relaxed) == claim->seal
               ? claim->slot
               : NULL;
}

void xp_lease_release(xp_slot_claim_t *claim);

/**
 * httpd cannot know a form's secrets. When the probe finds one in a response header, or in the
 * target (named ""), it sets these bits in httpd's slot, and httpd withholds that value.
 */
uint64_t xp_withheld_bits(const char *name, size_t length);

/* For those who watch the slots. */

typedef enum {
    XP_SLOT_FREE,
    XP_SLOT_UNSEALED, /* being taken at this moment, or overwritten */
    XP_SLOT_IN_USE,
} xp_slot_state_t;

/** A private, checked copy of a slot. */
typedef struct {
    uint64_t owner;
    xp_chunk_header_t header; /* with the sequence and the runs as they now stand */
    uint64_t stack_us;
    uint32_t phase;
    size_t length;
} xp_slot_view_t;

/** The first slot from `index` on that is not free, or XP_SLOT_COUNT. */
size_t xp_slot_next_taken(xp_segment_t *segment, size_t index);

/** @param events NULL, or room for XP_PHP_SLOT_SIZE bytes */
xp_slot_state_t xp_slot_read(xp_slot_view_t *view, unsigned char *events, xp_segment_t *segment,
                             size_t index);

/** Free a slot, if it still has this owner. */
void xp_slot_evict(xp_segment_t *segment, size_t index, uint64_t owner);

/** True only if that is certain: a process in another pid namespace cannot be asked. */
bool xp_slot_owner_is_dead(uint64_t owner, uint64_t self);

#endif
