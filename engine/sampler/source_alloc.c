/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/source.h"

#include <apr_pools.h>

/* Larger requests only reserve addresses; the cap keeps the arithmetic from overflowing. */
#define LARGEST_COUNTED (UINT64_C(1) << 40)

static xp_thread_t *counting_thread(const xp_session_t *session)
{
    xp_thread_t *thread = session ? xp_thread_self() : NULL;

    return thread && !thread->muted ? thread : NULL;
}

/*
 * The gap between samples is random, or a loop of equal allocations could always fall between two.
 */
static uint64_t take_due_bytes(xp_thread_t *thread, const xp_session_t *session)
{
    uint64_t period = thread->period;
    uint64_t due = (uint64_t)-thread->countdown / period * period;

    thread->countdown += (int64_t)due;
    while (thread->countdown <= 0) {
        period = xp_pace_next(&thread->pace, session->options.interval);
        thread->countdown += (int64_t)(period / 2 + xp_random_below(&thread->random, period));
        due += period;
    }
    thread->period = period;
    return due;
}

void xp_alloc_count(size_t bytes, uintptr_t function, const xp_call_site_t *site)
{
    const xp_session_t *session = xp_sampling_session(XP_SOURCE_ALLOC);
    xp_thread_t *thread = counting_thread(session);

    if (!thread) {
        return;
    }
    xp_sample_prepare_self(thread, session);
    thread->countdown -= (int64_t)(bytes < LARGEST_COUNTED ? bytes : LARGEST_COUNTED);
    if (thread->countdown <= 0) {
        uint64_t due = take_due_bytes(thread, session);

        xp_sample_call(thread, function, site, (xp_weight_t){due / session->options.interval, due});
    }
}

/* An allocator that returns its block, of `bytes` in terms of its arguments a and b. */
#define DEFINE_WRAPPER(name, bytes)                                                                \
    static xp_function_t *_Atomic real_##name;                                                     \
    static void *wrap_##name(size_t a, size_t b)                                                   \
    {                                                                                              \
        void *block = ((void *(*)(size_t, size_t))real_##name)(a, b);                              \
                                                                                                   \
        if (block) {                                                                               \
            xp_alloc_count(bytes, (uintptr_t)real_##name, &XP_CALL_SITE());                        \
        }                                                                                          \
        return block;                                                                              \
    }

DEFINE_WRAPPER(malloc, a)
DEFINE_WRAPPER(calloc, (a * b))
DEFINE_WRAPPER(realloc, b)
DEFINE_WRAPPER(aligned_alloc, b)
DEFINE_WRAPPER(memalign, b)

static xp_function_t *_Atomic real_posix_memalign;
static xp_function_t *_Atomic real_apr_palloc;

static int wrap_posix_memalign(void **block, size_t alignment, size_t bytes)
{
    int error = ((int (*)(void **, size_t, size_t))real_posix_memalign)(block, alignment, bytes);

    if (error == 0) {
        xp_alloc_count(bytes, (uintptr_t)real_posix_memalign, &XP_CALL_SITE());
    }
    return error;
}

/* Do not count the pool's own malloc of a new block, or the same bytes would count twice. */
static void *wrap_apr_palloc(apr_pool_t *pool, apr_size_t bytes)
{
    void *(*real)(apr_pool_t *, apr_size_t) = (void *(*)(apr_pool_t *, apr_size_t))real_apr_palloc;
    xp_thread_t *thread = counting_thread(xp_sampling_session(XP_SOURCE_ALLOC));

    if (!thread) {
        return real(pool, bytes);
    }
    thread->muted = true;
    void *block = real(pool, bytes);

    thread->muted = false;
    if (block) {
        xp_alloc_count(bytes, (uintptr_t)real, &XP_CALL_SITE());
    }
    return block;
}

#define HOOK(name)                                                                                 \
    {                                                                                              \
#name, (xp_function_t *)wrap_##name, &real_##name                                          \
    }

static xp_got_hooks_t hooks(void)
{
    static const xp_got_hook_t list[] = {
        HOOK(malloc),   HOOK(calloc),         HOOK(realloc),    HOOK(aligned_alloc),
        HOOK(memalign), HOOK(posix_memalign), HOOK(apr_palloc),
    };

    return (xp_got_hooks_t){list, sizeof(list) / sizeof(list[0])};
}

/*
 * Only the runtime's own thread can safely hook its heap. Signal that thread, which may be in a
 * request.
 */
static int watch(xp_thread_t *thread, const xp_session_t *session)
{
    (void)session;
    if (!xp_sampling_runtime(thread)) {
        return 0;
    }
    int error = xp_cpu_timer_create(thread);

    return error ? error : xp_cpu_timer_set(thread, 1, 0);
}

static void on_signal(xp_thread_t *thread, const xp_session_t *session, const siginfo_t *info,
                      const xp_position_t *position)
{
    const xp_runtime_t *runtime = xp_sampling_runtime(thread);

    (void)session;
    (void)info;
    (void)position;
    if (runtime) {
        runtime->watch_heap();
    }
}

const xp_sample_source_t xp_alloc_source = {
    .hooks = hooks,
    .watch = watch,
    .unwatch = xp_cpu_timer_delete,
    .on_signal = on_signal,
};
