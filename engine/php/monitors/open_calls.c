/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/open_calls.h"

#include <zend_exceptions.h>

#include "engine/php/core/probe.h"
#include "engine/php/monitors/targets.h"
#include "engine/php/tracing/trace_id.h"
#include "engine/php/values/value.h"

#define FIRST_CAPACITY 16

typedef struct {
    const zend_execute_data *frame;
    uint32_t slot;
    /* False if the guard refused it. It is kept so that a loop does not ask again. */
    bool is_timed;
    xp_timed_call_t timed;
} open_call_t;

typedef struct {
    open_call_t *calls;
    uint32_t count;
    uint32_t capacity;
    uint32_t outermost; /* Watches that ignore recursion, and are timing a call. */
} call_stack_t;

static call_stack_t stack;
static const void *stack_fiber;

/* The stacks of other fibers that have open calls, by the address of their context. */
static HashTable parked;
static bool has_parked;

static bool has_seen_bailout;

static void free_stack(call_stack_t *freed)
{
    for (uint32_t i = 0; i < freed->count; i++) {
        xp_watch_abandon(&freed->calls[i].timed);
    }
    free(freed->calls);
    *freed = (call_stack_t){NULL};
}

static void switch_fiber(void)
{
    if (stack.count > 0) {
        if (!has_parked) {
            zend_hash_init(&parked, 8, NULL, NULL, true);
            has_parked = true;
        }
        zend_hash_index_update_mem(&parked, (uintptr_t)stack_fiber, &stack, sizeof stack);
        stack = (call_stack_t){NULL};
    }
    stack_fiber = EG(current_fiber_context);

    call_stack_t *resumed =
        has_parked ? zend_hash_index_find_ptr(&parked, (uintptr_t)stack_fiber) : NULL;
    if (resumed) {
        free_stack(&stack);
        stack = *resumed;
        zend_hash_index_del(&parked, (uintptr_t)stack_fiber);
        free(resumed);
    }
}

static void for_each_stack(void (*visit)(call_stack_t *visited, uint32_t slots), uint32_t slots)
{
    call_stack_t *other;

    visit(&stack, slots);
    if (has_parked) {
        ZEND_HASH_FOREACH_PTR(&parked, other) {
            visit(other, slots);
        }
        ZEND_HASH_FOREACH_END();
    }
}

bool xp_calls_is_open(const zend_execute_data *frame)
{
    if (stack_fiber != EG(current_fiber_context)) {
        switch_fiber();
    }
    return stack.count > 0 && stack.calls[stack.count - 1].frame == frame;
}

static open_call_t *push(void)
{
    if (stack.count == stack.capacity) {
        uint32_t capacity = stack.capacity ? 2 * stack.capacity : FIRST_CAPACITY;
        open_call_t *calls =
            capacity <= XP_MAX_OPEN_CALLS ? realloc(stack.calls, capacity * sizeof *calls) : NULL;

        if (!calls) {
            return NULL;
        }
        stack.calls = calls;
        stack.capacity = capacity;
    }
    return &stack.calls[stack.count++];
}

static void begin(const zend_execute_data *frame, uint32_t slot)
{
    const xp_watch_t *watch = xp_targets.watches[slot];
    open_call_t *call = push();
    xp_invocation_t entry;

    if (!call) {
        xp_count(xp_probe_segment(), XP_COUNTER_MONITOR_CALLS, 1);
        return;
    }
    call->frame = frame;
    call->slot = slot;
    xp_php_invocation_enter(&entry, frame);
    call->is_timed = xp_watch_begin(&call->timed, watch, &entry);
    if (call->is_timed && !watch->query->all_recursion) {
        stack.outermost |= 1U << slot;
    }
}

void xp_calls_enter(const zend_execute_data *frame, uint32_t slots)
{
    /*
     * End the calls that a bailout left open, or they would look like a shutdown function's
     * callers.
     */
    if (CG(unclean_shutdown) && !has_seen_bailout) {
        has_seen_bailout = true;
        xp_calls_leave_all();
    }
    bool is_loop = xp_calls_is_open(frame);

    XP_EACH_SLOT(slot, slots) {
        if (is_loop || (stack.outermost >> slot & 1)) {
            xp_watch_pass(xp_targets.watches[slot]);
        } else {
            begin(frame, slot);
        }
    }
}

/** @param frame NULL once it is gone */
static void pop(call_stack_t *from, uint64_t now, const zend_execute_data *frame,
                const zval *result, const zend_object *exception)
{
    open_call_t *call = &from->calls[--from->count];
    const xp_watch_t *watch = xp_targets.watches[call->slot];
    xp_invocation_t exit;

    if (!call->is_timed) {
        return;
    }
    from->outermost &= ~(1U << call->slot);
    if (!xp_probe_segment()) {
        xp_watch_abandon(&call->timed); /* A forked child: the parent counts this call. */
    } else if (xp_watch_needs_outcome(watch, &call->timed)) {
        xp_php_invocation_leave(&exit, frame, result, exception);
        xp_watch_end(&call->timed, watch, now, &exit, xp_php_trace_id());
    } else {
        xp_watch_end(&call->timed, watch, now, NULL, NULL);
    }
}

void xp_calls_leave(const zend_execute_data *frame, const zval *result,
                    const zend_object *exception)
{
    if (!xp_calls_is_open(frame)) {
        return;
    }
    uint64_t now = xp_clock_now();

    /* PHP unwinds for exit, and for a destroyed fiber, with exceptions of its own. */
    if (exception && (zend_is_unwind_exit(exception) || zend_is_graceful_exit(exception))) {
        exception = NULL;
    }
    do {
        pop(&stack, now, frame, result, exception);
    } while (stack.count > 0 && stack.calls[stack.count - 1].frame == frame);
}

static void leave_all(call_stack_t *left, uint32_t unused)
{
    (void)unused;
    while (left->count > 0) {
        pop(left, xp_clock_now(), NULL, NULL, NULL);
    }
}

void xp_calls_leave_all(void)
{
    for_each_stack(leave_all, 0);
}

static void keep_only(call_stack_t *pruned, uint32_t slots)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < pruned->count; i++) {
        if (slots >> pruned->calls[i].slot & 1) {
            pruned->calls[kept++] = pruned->calls[i];
        } else {
            xp_watch_abandon(&pruned->calls[i].timed);
        }
    }
    pruned->count = kept;
    pruned->outermost &= slots;
}

void xp_calls_keep_only(uint32_t slots)
{
    for_each_stack(keep_only, slots);
}

void xp_calls_reset(void)
{
    call_stack_t *other;

    /* Without a bailout, a call that is still open only had its exit missed. */
    if (CG(unclean_shutdown)) {
        xp_calls_leave_all();
    }
    has_seen_bailout = false;
    free_stack(&stack);
    if (has_parked) {
        ZEND_HASH_FOREACH_PTR(&parked, other) {
            free_stack(other);
            free(other);
        }
        ZEND_HASH_FOREACH_END();
        zend_hash_destroy(&parked);
        has_parked = false;
    }
}
