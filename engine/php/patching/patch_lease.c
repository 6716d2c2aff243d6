/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/patching/patch_lease.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "engine/base/clock.h"
#include "engine/php/patching/breakpoint.h"

#define LEASE_SECONDS 10

/* Functions that collide share a lease, which at worst keeps a patch in a little longer. */
#define LEASE_COUNT 512

typedef union {
    struct {
        uint32_t expiry;
        uint16_t epoch;
        uint16_t generation;
    };
    uint64_t word;
} lease_t;

static _Atomic uint64_t *leases;

bool xp_patch_leases_create(void)
{
    void *memory = mmap(NULL, LEASE_COUNT * sizeof *leases, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    leases = memory == MAP_FAILED ? NULL : memory;
    return leases != NULL;
}

void xp_patch_leases_destroy(void)
{
    if (leases) {
        munmap((void *)leases, LEASE_COUNT * sizeof *leases);
        leases = NULL;
    }
}

/** Leases go by file and line, because classes share a trait's opcodes under other names. */
static _Atomic uint64_t *lease_on(const zend_op_array *code)
{
    return &leases[(zend_string_hash_val(code->filename) + code->line_start) % LEASE_COUNT];
}

static uint32_t now(void)
{
    return (uint32_t)(xp_clock_coarse() / XP_NS_PER_SECOND);
}

void xp_patch_lease_take(const zend_op_array *code, xp_lessee_t lessee)
{
    _Atomic uint64_t *lease = lease_on(code);
    lease_t renewed = {
        {now() + LEASE_SECONDS, (uint16_t)lessee.epoch, (uint16_t)lessee.generation}};

    if (*lease != renewed.word) {
        *lease = renewed.word;
    }
    xp_breakpoints_set(code);
}

static bool is_held(const zend_op_array *code, const xp_lessee_t *lessee)
{
    lease_t lease = {.word = *lease_on(code)};

    /* A lease from this worker's own server holds until that server's monitors change. */
    if (lessee && lease.epoch == (uint16_t)lessee->epoch) {
        return lease.generation == (uint16_t)lessee->generation;
    }
    return lease.expiry > now();
}

void xp_patch_lease_reclaim(const zend_op_array *code, const xp_lessee_t *lessee)
{
    uint64_t before = *lease_on(code);

    if (!is_held(code, lessee)) {
        xp_breakpoints_clear(code);

        /*
         * A worker that renewed the lease meanwhile saw the breakpoints in place, and relies on
         * them.
         */
        if (*lease_on(code) != before) {
            xp_breakpoints_set(code);
        }
    }
}
