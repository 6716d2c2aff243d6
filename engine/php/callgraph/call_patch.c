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
 * The leases and patched opcodes. They are not in the segment, where another process could plant an
 * address. Any process that can write here can already write to opcache's opcodes. Pages are
 * touched only as the list grows.
 */
typedef struct {
    lease_t graphs[XP_CALL_PATCH_LEASES];
    lease_t undoer;
    _Atomic uint64_t next_check;
    _Atomic uint32_t site_count;
    zend_op *_Atomic sites[SITES_MAX];
} patch_list_t;

static patch_list_t *patches;

static struct {
    lease_t *slot;
    uint64_t value;
    bool is_short; /* The list was full or the lease lost, so some calls are not patched. */
} own;

void xp_call_patch_startup(void)
{
    void *memory = mmap(NULL, sizeof *patches, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    patches = memory != MAP_FAILED ? memory : NULL;
}

void xp_call_patch_shutdown(void)
{
    if (patches != NULL) {
        munmap(patches, sizeof *patches);
        patches = NULL;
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

/*
 * The handler that PHP would choose for that opcode. PHP may read the next opline, so give it two.
 */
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
 * opcache may have been reset since a dead worker listed this address. So restore it only if it
 * still holds a specialised call with the general handler, which only a patch produces.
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

/*
 * A graph takes its lease and then checks `undoer`. This takes `undoer` and then checks the leases.
 * So a graph never begins while its patches are being undone.
 */
static void undo_if_unused(void)
{
    uint64_t lease = new_lease();
    uint32_t count;

    for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
        if (patches->graphs[i] != 0) {
            return;
        }
    }
    if (!try_take(&patches->undoer, lease)) {
        return;
    }
    count = patches->site_count < SITES_MAX ? patches->site_count : SITES_MAX;
    for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
        if (patches->graphs[i] != 0) {
            try_release(&patches->undoer, lease);
            return;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        zend_op *site = atomic_load_explicit(&patches->sites[i], memory_order_relaxed);

        if (site != NULL) {
            restore(site);
        }
    }
    patches->site_count = 0;
    try_release(&patches->undoer, lease);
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

    if (now >= patches->next_check) {
        patches->next_check = now + 1;
        end_if_stale(&patches->undoer, now);
        for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
            end_if_stale(&patches->graphs[i], now);
        }
    }
}

void xp_call_patch_expire(void)
{
    if (patches != NULL && atomic_load_explicit(&patches->site_count, memory_order_relaxed) > 0 &&
        seconds_now() >= patches->next_check) {
        end_stale_leases();
        undo_if_unused();
    }
}

bool xp_call_patch_begin(void)
{
    if (patches == NULL) {
        return false;
    }
    end_stale_leases();
    own.value = new_lease();
    own.is_short = false;
    for (int i = 0; i < XP_CALL_PATCH_LEASES; i++) {
        own.slot = &patches->graphs[i];
        if (try_take(own.slot, own.value)) {
            if (patches->undoer == 0) {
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
                   (index = atomic_fetch_add(&patches->site_count, 1)) >= SITES_MAX;
    if (!own.is_short) {
        atomic_store_explicit(&patches->sites[index], site, memory_order_release);
    }
    return !own.is_short;
}

void xp_call_patch_apply(const zend_op_array *code)
{
    /* Code outside opcache is freed when the request ends, so its patches need not be listed. */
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

    /* A child of pcntl_fork() has a copy of this state, but the lease is its parent's. */
    if ((pid_t)(own.value >> 32) != getpid()) {
        return false;
    }
    was_held = try_release(own.slot, own.value);
    undo_if_unused();
    return was_held && !own.is_short;
}
