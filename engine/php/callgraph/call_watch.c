/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/callgraph/call_watch.h"

#include <sys/resource.h>

#include "engine/base/hot.h"
#include "engine/callgraph/measure/graph_builder.h"
#include "engine/php/callgraph/call_patch.h"
#include "engine/php/core/frames.h"
#include "engine/php/patching/mode.h"

#include <zend_observer.h>

#define KNOWN_BITS 14
#define KNOWN_WAYS 4
#define FIBERS_MAX 64

/* With the hooks set, each PHP call uses about 200 bytes of C stack. Allow ten times that. */
#define STACK_BYTES_PER_LEVEL 2048

/* One C stack on which PHP runs: the main script's, or that of a fiber which it has resumed. */
typedef struct {
    const zend_fiber_context *context;
    uint32_t floor;   /* The builder's depth when this stack was entered. */
    uint32_t ceiling; /* The depth beyond which this stack could overflow. */
} c_stack_t;

static struct {
    xp_graph_builder_t *builder; /* NULL between graphs. */
    bool patches;
    bool is_in_chain; /* run_built_in is in the chain of zend_execute_internal hooks. */
    bool saw_bailout;
    c_stack_t stacks[FIBERS_MAX];
    c_stack_t *stack;
    struct known {
        uint64_t key;
        uint32_t function;
    } * known; /* A cache. A function that falls out is just named and patched again. */
} watch;

static void (*next_execute_ex)(zend_execute_data *frame);
static void (*next_execute_internal)(zend_execute_data *frame, zval *result);

static xp_heap_t heap_now(void)
{
    return (xp_heap_t){(int64_t)zend_memory_usage(false), (int64_t)zend_memory_peak_usage(false)};
}

/*
 * A function's address does not identify it: closures are copied as they are made. Nor do its
 * opcodes, which traits share under several names.
 */
static uint64_t key_of(const zend_function *function)
{
    uint64_t key = (uintptr_t)function->common.function_name * 0x9E3779B97F4A7C15ULL +
                   (uintptr_t)function->common.scope * 0xC2B2AE3D27D4EB4FULL;

    if (ZEND_USER_CODE(function->type)) {
        key += (uintptr_t)function->op_array.opcodes * 0xD6E8FEB86659FD93ULL +
               ((uintptr_t)function->op_array.filename + function->op_array.line_start) *
                   0xFF51AFD7ED558CCDULL;
    }
    return key;
}

static void patch(const zend_function *function)
{
    if (watch.patches && ZEND_USER_CODE(function->type)) {
        xp_call_patch_apply(&function->op_array);
    }
}

/* Not inlined, so that the name's buffer is not on the C stack at each level of recursion. */
__attribute__((noinline)) static uint32_t add_known(struct known *entry, uint64_t key,
                                                    const zend_function *function)
{
    char name[XP_FRAME_NAME_SIZE];

    patch(function);
    *entry = (struct known){
        key, xp_graph_builder_function(watch.builder, name, xp_frame_name(name, function))};
    return entry->function;
}

static uint32_t number_of(const zend_function *function)
{
    uint64_t key = key_of(function);
    struct known *entry = &watch.known[key >> (64 - KNOWN_BITS)];

    for (int way = 1; entry->key != key; way++, entry++) {
        if (entry->key == 0 || way == KNOWN_WAYS) {
            return add_known(entry, key, function);
        }
    }
    /* Outside opcache a closure's code can be freed, and new code compiled to the same address. */
    if ((function->common.fn_flags & ZEND_ACC_CLOSURE) && ZEND_USER_CODE(function->type) &&
        function->op_array.refcount != NULL) {
        patch(function);
    }
    return entry->function;
}

/* XP_NO_SYMBOL for a file's top level, the step to __call, and the making of a generator. */
static uint32_t function_in(const zend_execute_data *frame)
{
    const zend_function *function = frame->func;
    uint32_t flags = function->common.fn_flags;

    if (flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) {
        return XP_NO_SYMBOL;
    }
    /* Default values of parameters hold no call opcodes, so making a generator needs no patch. */
    if ((flags & ZEND_ACC_GENERATOR) && !(ZEND_CALL_INFO(frame) & ZEND_CALL_GENERATOR)) {
        return XP_NO_SYMBOL;
    }
    if (function->common.function_name == NULL) {
        patch(function);
        return XP_NO_SYMBOL;
    }
    return number_of(function);
}

/* A fatal error jumps out of every call at once; shutdown functions then start from main(). */
static void notice_bailout(void)
{
    if (CG(unclean_shutdown) && !watch.saw_bailout) {
        watch.saw_bailout = true;
        watch.stack = watch.stacks;
        xp_graph_builder_leave(watch.builder, watch.stack->floor, heap_now());
    }
}

/* @return whether there is room for this call's callees */
static bool enter(const zend_execute_data *frame, bool is_new)
{
    xp_graph_builder_t *builder = watch.builder;

    /* The JIT was turned on. Its code must be neither patched nor run under our hook. */
    if (watch.patches && xp_mode_timing() != XP_TIMING_PATCH) {
        builder->failed = true;
        return false;
    }
    if (builder->depth < watch.stack->ceiling) {
        xp_graph_builder_enter(builder, frame, function_in(frame), is_new, heap_now());
        return !builder->failed;
    }
    if (builder->depth == watch.stack->ceiling) {
        xp_graph_builder_enter(builder, frame,
                               xp_graph_builder_function(builder, ZEND_STRL(XP_TOO_DEEP)), is_new,
                               heap_now());
    }
    return false;
}

/* The frame may be gone by now, so only its address is used. */
static void leave(const zend_execute_data *frame)
{
    xp_graph_builder_t *builder = watch.builder;
    uint32_t floor;

    if (builder == NULL || builder->failed) {
        return;
    }
    /* Below XP_TOO_DEEP, calls return that were never entered. */
    floor = builder->depth > watch.stack->ceiling ? watch.stack->ceiling : watch.stack->floor;
    for (uint32_t depth = builder->depth; depth > floor; depth--) {
        if (builder->calls[depth - 1].frame == frame) {
            xp_graph_builder_leave(builder, depth - 1, heap_now());
            return;
        }
    }
}

static void run_user_code(zend_execute_data *frame);

/* Set the hook only above the depth limit. Beyond it, each hooked call would use more C stack. */
static void set_user_hook(void)
{
    const xp_graph_builder_t *builder = watch.builder;
    bool has_room = builder != NULL && !builder->failed && builder->depth <= watch.stack->ceiling;

    zend_execute_ex = has_room ? run_user_code : next_execute_ex;
}

static void run_user_code(zend_execute_data *frame)
{
    notice_bailout();
    if (enter(frame, true)) {
        next_execute_ex(frame);
        leave(frame);
    } else {
        /* Without the hook, PHP nests calls on its own stack again. */
        zend_execute_ex = next_execute_ex;
        next_execute_ex(frame);
        leave(frame);
        set_user_hook();
    }
}

static void run_built_in(zend_execute_data *frame, zval *result)
{
    bool is_too_deep = false;

    if (watch.builder != NULL) {
        notice_bailout();
        is_too_deep = !enter(frame, true);
    }
    (next_execute_internal != NULL ? next_execute_internal : execute_internal)(frame, result);
    leave(frame);
    if (is_too_deep) {
        set_user_hook();
    }
}

static void set_hooks(void)
{
    if (!watch.is_in_chain) {
        next_execute_internal = zend_execute_internal;
        zend_execute_internal = run_built_in;
        watch.is_in_chain = true;
    }
    set_user_hook();
}

static void clear_hooks(void)
{
    /* If another extension has hooked on top, this hook must stay, and only passes calls on. */
    if (zend_execute_internal == run_built_in) {
        zend_execute_internal = next_execute_internal;
        watch.is_in_chain = false;
    }
    zend_execute_ex = next_execute_ex;
}

/* Code that is compiled while the hooks are set gets slower opcodes, which opcache would keep. */
XP_HOT void xp_call_watch_compiling(bool is_compiling)
{
    if (watch.builder != NULL && watch.patches) {
        (is_compiling ? clear_hooks : set_hooks)();
    }
}

static void observe_begin(zend_execute_data *frame)
{
    if (watch.builder != NULL) {
        enter(frame, true);
    }
}

static void observe_end(zend_execute_data *frame, zval *result)
{
    (void)result;
    leave(frame);
}

/* PHP asks once for each function in each request. */
static zend_observer_fcall_handlers choose_handlers(zend_execute_data *frame)
{
    (void)frame;
    return watch.builder != NULL ? (zend_observer_fcall_handlers){observe_begin, observe_end}
                                 : (zend_observer_fcall_handlers){NULL, NULL};
}

static c_stack_t stack_at(const zend_fiber_context *context, size_t stack_size)
{
    size_t levels = stack_size / STACK_BYTES_PER_LEVEL;
    uint32_t floor = watch.builder->depth;

    return (c_stack_t){context, floor, floor + (uint32_t)MIN(levels, XP_CALL_WATCH_DEPTH_MAX)};
}

/* A fiber's open calls go on beneath whoever resumed it, outermost first. */
static void reopen_calls(const zend_fiber *fiber)
{
    enum {
        KEPT = XP_CALL_WATCH_DEPTH_MAX + 1
    };
    static const zend_execute_data *outermost[KEPT];
    size_t count = 0;

    for (const zend_execute_data *frame = fiber->execute_data;
         frame != NULL && frame != fiber->stack_bottom; frame = frame->prev_execute_data) {
        if (frame->func != NULL) {
            outermost[count++ % KEPT] = frame;
        }
    }
    while (count > 0 && enter(outermost[--count % KEPT], false)) {
    }
}

static void switch_stack(zend_fiber_context *to)
{
    for (c_stack_t *stack = watch.stacks; stack < watch.stack; stack++) {
        if (stack->context == to) {
            xp_graph_builder_leave(watch.builder, stack[1].floor, heap_now());
            watch.stack = stack;
            return;
        }
    }
    if (watch.stack == &watch.stacks[FIBERS_MAX - 1]) {
        watch.builder->failed = true;
        return;
    }
    *++watch.stack = stack_at(to, (size_t)EG(fiber_stack_size));
    if (to->kind == zend_ce_fiber && to->status == ZEND_FIBER_STATUS_SUSPENDED) {
        reopen_calls(zend_fiber_from_context(to));
    }
}

static void switch_fiber(zend_fiber_context *from, zend_fiber_context *to)
{
    (void)from;
    if (watch.builder == NULL || watch.builder->failed) {
        return;
    }
    switch_stack(to);
    /* One fiber's depth says nothing of another's. */
    if (watch.patches) {
        set_user_hook();
    }
}

void xp_call_watch_startup(void)
{
    zend_observer_fiber_switch_register(switch_fiber);
    if (xp_mode_timing() == XP_TIMING_OBSERVER) {
        zend_observer_fcall_register(choose_handlers);
    }
}

void xp_call_watch_start(apr_pool_t *pool)
{
    struct rlimit stack = {0};

    getrlimit(RLIMIT_STACK, &stack);
    watch.known = apr_pcalloc(pool, ((1 << KNOWN_BITS) + KNOWN_WAYS) * sizeof *watch.known);
    watch.patches = xp_mode_timing() == XP_TIMING_PATCH;
    watch.saw_bailout = false;
    watch.builder = xp_graph_builder_start(heap_now(), pool);
    watch.stack = watch.stacks;
    *watch.stack = stack_at(EG(current_fiber_context), (size_t)stack.rlim_cur);
    if (watch.patches) {
        next_execute_ex = zend_execute_ex;
        set_hooks();
    }
}

xp_graph_t *xp_call_watch_stop(void)
{
    xp_graph_builder_t *builder = watch.builder;

    watch.builder = NULL;
    if (watch.patches) {
        clear_hooks();
    }
    return xp_graph_builder_finish(builder, heap_now());
}
