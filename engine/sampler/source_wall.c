/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/source.h"

#include <errno.h>
#include <sys/mman.h>

#include "engine/sampler/blocking.h"

/*
 * Samples wall time. A signal would cut a sleep short, or restart its timeout. So the control
 * thread unwinds a sleeping thread itself. A running thread gets a CPU timer, and samples itself at
 * its next kernel tick.
 */

/* A sleeping thread's stack is held while its samples add up, and sent this often. */
#define HOLD_NS XP_NS_PER_SECOND

static xp_got_hooks_t hooks(void)
{
    return xp_blocking_needs_hooks() ? xp_blocking_hooks() : (xp_got_hooks_t){0};
}

static int watch(xp_thread_t *thread, const xp_session_t *session)
{
    (void)session;
    thread->owed = 0;
    thread->held_cpu_ns = 0;
    return xp_memory_allows_foreign() ? xp_cpu_timer_create(thread) : EPERM;
}

static void send_held(xp_thread_t *thread)
{
    xp_record_head_t *head = thread->held ? &thread->held->head : NULL;

    if (head && head->samples > 0) {
        xp_sample_send(thread->held, (xp_weight_t){head->samples, head->value});
        head->samples = 0;
        head->value = 0;
    }
    thread->held_since_ns = xp_clock_coarse();
}

static void unwatch(xp_thread_t *thread)
{
    xp_cpu_timer_delete(thread);
    send_held(thread);
    if (thread->held) {
        munmap(thread->held, sizeof(xp_record_t));
        thread->held = NULL;
    }
}

/* A thread whose CPU clock has not moved is still where it was. */
static bool hold_stack(xp_thread_t *thread, uint64_t cpu_ns)
{
    xp_position_t position;

    send_held(thread);
    thread->held_cpu_ns = 0;
    if (!xp_blocking_locate(&position, thread)) {
        return false;
    }
    if (!thread->held) {
        void *record = mmap(NULL, sizeof(xp_record_t), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        thread->held = record == MAP_FAILED ? NULL : record;
    }
    if (!thread->held || !xp_sample_other(thread->held, thread, &position) ||
        xp_cpu_time_of(thread) != cpu_ns) {
        return false;
    }
    thread->held_cpu_ns = cpu_ns;
    return true;
}

static void tick(xp_thread_t *thread, const xp_session_t *session, uint64_t ticks)
{
    if (!thread->work || thread->timer < 0) {
        send_held(thread);
        return;
    }
    uint64_t cpu_ns = xp_cpu_time_of(thread);

    if (cpu_ns == 0) {
        return;
    }
    if (cpu_ns != thread->held_cpu_ns && !hold_stack(thread, cpu_ns)) {
        if (atomic_fetch_add(&thread->owed, ticks) == 0) {
            xp_cpu_timer_set(thread, 1, 0);
        }
        return;
    }
    thread->held->head.samples += ticks;
    thread->held->head.value += ticks * session->options.interval;
    if (xp_clock_coarse() - thread->held_since_ns >= HOLD_NS) {
        send_held(thread);
    }
}

static void on_signal(xp_thread_t *thread, const xp_session_t *session, const siginfo_t *info,
                      const xp_position_t *position)
{
    uint64_t ticks = atomic_exchange(&thread->owed, 0);

    (void)info;
    if (ticks > 0) {
        xp_sample_self(thread, position, (xp_weight_t){ticks, ticks * session->options.interval});
    }
}

const xp_sample_source_t xp_wall_source = {
    .hooks = hooks,
    .watch = watch,
    .unwatch = unwatch,
    .tick = tick,
    .on_signal = on_signal,
};
