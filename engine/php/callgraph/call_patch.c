/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/callgraph/call_patch.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include <zend_vm.h>

#include "engine/base/clock.h"

#define SITES_MAX (1 << 19)

/* A process's id and the monotonic second at which it loses the lease; 0 is free. */
typedef _Atomic uint64_t lease_t;

/*
 * Not in the segment, which never holds an address. Whoever can write here can write to opcache's
 * opcodes as well. Pages are only touched as the list grows.
 */
typedef struct {
    lease_t graphs[XP_CALL_PATCH_LEASES];
    lease_t undoer;
    _Atomic uint64_t next_check;
    _Atomic uint32_t site_count;
    zend_op *_Atomic sites[SITES_MAX];
} journal_t;

static journal_t *journal;

static struct {
    lease_t *slot;
    uint64_t value;
    bool is_short; /* of room in the journal */
} own;

void xp_call_patch_startup(void)
{
    void *memory = mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    journal = memory != MAP_FAILED ? memory : NULL;
}

void xp_call_patch_shutdown(void)
{
    if (journal != NULL) {
        munmap(journal, sizeof *journal);
        journal = NULL;
    }
}

static uint64_t seconds_now(void)
{
    return xp_clock_coarse() / XP_NS_PER_SECOND;
}

static uint64_t new_lease(void)
{
    return (uint64_t)getpid() << 32 | (uint32_t)(seconds_now() + XP_CALL_PATCH_LEASE_SECONDS);
}

static bool try_take(lease_t *slot, uint64_t lease)
{
    uint64_t free = 0;

    return atomic_compare_exchange_strong(slot, &free, lease);
}

static bool try_release(lease_t *slot, uint64_t lease)
{
    return atomic_compare_exchange_strong(slot, &lease, 0);
}

static bool is_specialised_call(const zend_op *op)
{
    return op->opcode == ZEND_DO_UCALL || op->opcode == ZEND_DO_ICALL ||
           op->opcode == ZEND_DO_FCALL_BY_NAME;
}

/* What PHP would choose if the call had that opcode. Its choice may look at the next one, too. */
static uintptr_t handler_as(const zend_op *call, zend_uchar opcode)
{
    zend_op copy[2] = {{.opcode = opcode, .result_type = call->result_type}};

    zend_vm_set_opcode_handler(copy);
    return (uintptr_t)copy[0].handler;
}

static _Atomic uintptr_t *handler_of(zend_op *op)
{
    return (_Atomic uintptr_t *)&op->handler;
}

/*
 * opcache may have been reset since a dead worker listed the site. Only one of our patches looks
 * like this, so whatever else lies there now is left alone.
 */
static void restore(zend_op *site)
{
    zend_op copy = *site;
    uintptr_t patched;

    if (is_specialised_call(&copy) && (copy.result_type & ~(IS_TMP_VAR | IS_VAR)) == 0 &&
        copy.result_type != (IS_TMP_VAR | IS_VAR)) {
        patched = handler_as(&copy, ZEND_DO_FCALL);
        atomic_compare_exchange_strong(handler_of(site), &patched, handler_as(&copy, copy.opcode));
    }
}

/* A graph takes its lease and then looks for an undoer; an undoer does the reverse. */
static void undo_if_unused(void)
{
    uint64_t lease = new_lease();
    uint32_t count;

    for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
        if (journal->graphs[i] != 0) {
            return;
        }
    }
    if (!try_take(&journal->undoer, lease)) {
        return;
    }
    count = journal->site_count < SITES_MAX ? journal->site_count : SITES_MAX;
    for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
        if (journal->graphs[i] != 0) {
            try_release(&journal->undoer, lease);
            return;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        zend_op *site = atomic_load_explicit(&journal->sites[i], memory_order_relaxed);

        if (site != NULL) {
            restore(site);
        }
    }
    journal->site_count = 0;
    try_release(&journal->undoer, lease);
}

static void end_if_stale(lease_t *slot, uint64_t now)
{
    uint64_t lease = *slot;
    pid_t pid = (pid_t)(lease >> 32);

    if (lease != 0 &&
        ((uint32_t)now >= (uint32_t)lease || pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH))) {
        try_release(slot, lease);
    }
}

static void end_stale_leases(void)
{
    uint64_t now = seconds_now();

    if (now >= journal->next_check) {
        journal->next_check = now + 1;
        end_if_stale(&journal->undoer, now);
        for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
            end_if_stale(&journal->graphs[i], now);
        }
    }
}

void xp_call_patch_expire(void)
{
    if (journal != NULL && atomic_load_explicit(&journal->site_count, memory_order_relaxed) > 0 &&
        seconds_now() >= journal->next_check) {
        end_stale_leases();
        undo_if_unused();
    }
}

bool xp_call_patch_begin(void)
{
    if (journal == NULL) {
        return false;
    }
    end_stale_leases();
    own.value = new_lease();
    own.is_short = false;
    for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
        own.slot = &journal->graphs[i];
        if (try_take(own.slot, own.value)) {
            if (journal->undoer == 0) {
                return true;
            }
            try_release(own.slot, own.value);
            break;
        }
    }
    return false;
}

static bool list_site(zend_op *site)
{
    uint32_t index;

    /* Once the lease is lost, nobody would undo the patch. */
    own.is_short = own.is_short || *own.slot != own.value ||
                   (index = atomic_fetch_add(&journal->site_count, 1)) >= SITES_MAX;
    if (!own.is_short) {
        atomic_store_explicit(&journal->sites[index], site, memory_order_release);
    }
    return !own.is_short;
}

void xp_call_patch_apply(const zend_op_array *code)
{
    /* Other code is gone when the request ends, and its patches with it. */
    bool is_shared = xp_code_is_cached(code);

    for (zend_op *op = code->opcodes; op < code->opcodes + code->last; op++) {
        if (is_specialised_call(op)) {
            uintptr_t stock = handler_as(op, op->opcode);

            if (*handler_of(op) == stock && (!is_shared || list_site(op))) {
                atomic_compare_exchange_strong(handler_of(op), &stock,
                                               handler_as(op, ZEND_DO_FCALL));
            }
        }
    }
}

bool xp_call_patch_end(void)
{
    bool was_held;

    /* What a script forks has a copy of this state, but the lease is its parent's. */
    if ((pid_t)(own.value >> 32) != getpid()) {
        return false;
    }
    was_held = try_release(own.slot, own.value);
    undo_if_unused();
    return was_held && !own.is_short;
}
