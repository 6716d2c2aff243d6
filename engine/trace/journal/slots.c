/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/slots.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/hash.h"
#include "engine/base/ascii.h"

/* The owners stand side by side, so that looking through them all touches four pages. */
#define HTTPD_SLOTS_OFFSET (XP_SLOT_COUNT * sizeof(uint64_t))
#define PHP_SLOTS_OFFSET (HTTPD_SLOTS_OFFSET + (size_t)XP_HTTPD_SLOTS * XP_HTTPD_SLOT_SIZE)
#define RING_OFFSET (PHP_SLOTS_OFFSET + (size_t)XP_PHP_SLOTS * XP_PHP_SLOT_SIZE)

/* How far from its first choice a journal looks for a slot. */
#define MAX_PROBES 48

_Static_assert(RING_OFFSET + 4 * XP_MIB <= XP_TRACES_SIZE, "the ring needs room");

xp_ring_t xp_trace_ring(xp_segment_t *segment)
{
    char *region = xp_segment_region(segment, XP_REGION_TRACES);

    return xp_ring_at(region + RING_OFFSET, XP_TRACES_SIZE - RING_OFFSET);
}

static xp_slot_claim_t slot_at(xp_segment_t *segment, size_t index)
{
    char *region = xp_segment_region(segment, XP_REGION_TRACES);
    bool is_php = index >= XP_HTTPD_SLOTS;
    size_t offset = is_php ? PHP_SLOTS_OFFSET + (index - XP_HTTPD_SLOTS) * XP_PHP_SLOT_SIZE
                           : HTTPD_SLOTS_OFFSET + index * XP_HTTPD_SLOT_SIZE;

    return (xp_slot_claim_t){
        .slot = (xp_slot_t *)(region + offset),
        .owner = (_Atomic uint64_t *)region + index,
        .capacity = (is_php ? XP_PHP_SLOT_SIZE : XP_HTTPD_SLOT_SIZE) - sizeof(xp_slot_t),
    };
}

/* httpd's slots are found by the trace's id. */
static size_t httpd_index(const xp_trace_id_t *id, size_t probe)
{
    uint32_t random;

    memcpy(&random, id->bytes + sizeof id->bytes - sizeof random, sizeof random);
    return (random + probe) % XP_HTTPD_SLOTS;
}

/* A PHP worker comes back to the same slot, whose pages it has mapped and cached. */
static size_t php_index(uint64_t owner, size_t probe)
{
    return XP_HTTPD_SLOTS + ((size_t)xp_slot_owner_pid(owner) * 37 + probe * 11) % XP_PHP_SLOTS;
}

static uint64_t seal_of(uint64_t owner, const xp_chunk_header_t *header)
{
    return xp_hash_bytes(header, sizeof *header, owner) | 1;
}

uint64_t xp_slot_owner_self(void)
{
    static _Atomic uint64_t pid_namespace;
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) == 0) {
        pid_namespace = status.st_ino;
    }
    return pid_namespace << 32 | (uint32_t)getpid();
}

bool xp_slot_owner_is_dead(uint64_t owner, uint64_t self)
{
    pid_t pid = (pid_t)xp_slot_owner_pid(owner);

    /* A worker that never had /proc does not know its namespace, and is taken to share ours. */
    if (owner >> 32 != 0 && owner >> 32 != self >> 32) {
        return false;
    }
    return pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH);
}

xp_slot_claim_t xp_slot_claim(xp_segment_t *segment, uint64_t owner,
                              const xp_chunk_header_t *header)
{
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        xp_slot_claim_t claim =
            slot_at(segment, header->run == XP_RUN_HTTPD ? httpd_index(&header->id, probe)
                                                         : php_index(owner, probe));
        xp_slot_t *slot = claim.slot;
        uint64_t nobody = 0;

        if (atomic_compare_exchange_strong(claim.owner, &nobody, owner)) {
            atomic_thread_fence(memory_order_release); /* For copy_slot(). */
            slot->header = *header;
            atomic_store_explicit(&slot->sequence, 0, memory_order_relaxed);
            atomic_store_explicit(&slot->length, 0, memory_order_relaxed);
            atomic_store_explicit(&slot->stack_us, header->start_us, memory_order_relaxed);
            atomic_store_explicit(&slot->phase, XP_IN_HANDLER, memory_order_relaxed);
            atomic_store_explicit(&slot->php_runs, 0, memory_order_relaxed);
            atomic_store_explicit(&slot->withheld, 0, memory_order_relaxed);
            claim.seal = seal_of(owner, header);
            atomic_store_explicit(&slot->seal, claim.seal, memory_order_release);
            return claim;
        }
    }
    return (xp_slot_claim_t){0};
}

xp_slot_claim_t xp_slot_find_httpd(xp_segment_t *segment, const xp_trace_id_t *id)
{
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        xp_slot_claim_t claim = slot_at(segment, httpd_index(id, probe));

        claim.seal = atomic_load_explicit(&claim.slot->seal, memory_order_acquire);
        if (claim.seal != 0 && memcmp(&claim.slot->header.id, id, sizeof *id) == 0) {
            return claim;
        }
    }
    return (xp_slot_claim_t){0};
}

void xp_lease_release(xp_slot_claim_t *claim)
{
    xp_slot_t *slot = xp_lease_slot(claim);

    if (slot) {
        atomic_store_explicit(&slot->seal, 0, memory_order_relaxed);
        atomic_store_explicit(claim->owner, 0, memory_order_release);
    }
    claim->slot = NULL;
}

uint64_t xp_withheld_bits(const char *name, size_t length)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < length; i++) {
        hash = (hash + (unsigned char)xp_lower(name[i])) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63) |
           UINT64_C(1) << (hash >> 46 & 63);
}

static bool copy_slot(xp_slot_view_t *view, unsigned char *events, const xp_slot_claim_t *claim)
{
    xp_slot_t *slot = claim->slot;
    uint64_t seal = atomic_load_explicit(&slot->seal, memory_order_acquire);
    uint32_t sequence = atomic_load_explicit(&slot->sequence, memory_order_acquire);
    size_t length = atomic_load_explicit(&slot->length, memory_order_acquire);
    uint32_t php_runs = atomic_load_explicit(&slot->php_runs, memory_order_relaxed);

    view->header = slot->header;
    if (seal != seal_of(view->owner, &view->header)) {
        return false;
    }
    view->header.sequence = sequence;
    view->header.php_runs = (uint16_t)php_runs;
    view->stack_us = atomic_load_explicit(&slot->stack_us, memory_order_relaxed);
    view->phase = atomic_load_explicit(&slot->phase, memory_order_relaxed);
    view->length = length <= claim->capacity ? length : 0;
    if (events) {
        memcpy(events, slot->events, view->length);
    }
    /* If the copy saw a later chunk's or owner's bytes, the loads below see that change too. */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load(&slot->sequence) == sequence && atomic_load(&slot->seal) == seal;
}

size_t xp_slot_next_taken(xp_segment_t *segment, size_t index)
{
    _Atomic uint64_t *owners = slot_at(segment, 0).owner;

    while (index < XP_SLOT_COUNT &&
           atomic_load_explicit(&owners[index], memory_order_relaxed) == 0) {
        index++;
    }
    return index;
}

xp_slot_state_t xp_slot_read(xp_slot_view_t *view, unsigned char *events, xp_segment_t *segment,
                             size_t index)
{
    xp_slot_claim_t claim = slot_at(segment, index);

    for (int attempt = 0; attempt < 3; attempt++) {
        view->owner = atomic_load_explicit(claim.owner, memory_order_acquire);
        if (view->owner == 0) {
            return XP_SLOT_FREE;
        }
        if (copy_slot(view, events, &claim)) {
            return XP_SLOT_IN_USE;
        }
    }
    return XP_SLOT_UNSEALED;
}

void xp_slot_evict(xp_segment_t *segment, size_t index, uint64_t owner)
{
    xp_slot_claim_t claim = slot_at(segment, index);

    if (atomic_load(claim.owner) == owner) {
        atomic_store(&claim.slot->seal, 0);
        atomic_compare_exchange_strong(claim.owner, &owner, 0);
    }
}
