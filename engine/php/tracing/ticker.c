/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/ticker.h"

#include "engine/base/file.h"
#include "engine/base/hot.h"
#include "engine/php/core/compat.h"
#include "engine/php/patching/mode.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

/* PHP is blocked if it lets so many ticks pass. The thread then rests until it is back. */
#define TICKS_BEFORE_REST 3

#define STACK_SIZE ((size_t)256 * 1024)

static struct {
    bool is_running;
    int timer;
    pthread_t thread;
    atomic_bool must_stop;
    _Atomic uint32_t ticks;
    _Atomic(const void *) frame;
} ticker XP_HOT_DATA;

static XP_HOT void *tick(void *unused)
{
    uint64_t expirations;

    (void)unused;
    while (!atomic_load(&ticker.must_stop)) {
        /* glibc's read() is a cancellation point, which costs cache misses at each tick. */
        if (syscall(SYS_read, ticker.timer, &expirations, sizeof expirations) < 0) {
            if (errno == EINTR) {
                continue;
            }
            break;
        }
        atomic_store(&ticker.frame, __atomic_load_n(&EG(current_execute_data), __ATOMIC_RELAXED));

        uint32_t ticks = atomic_fetch_add(&ticker.ticks, 1) + 1;

        /* One interrupt for each xp_ticker_take(), so that none passes for another's. */
        if (ticks == 1) {
            xp_request_vm_interrupt();
        }
        if (ticks >= TICKS_BEFORE_REST) {
            syscall(SYS_futex, &ticker.ticks, FUTEX_WAIT_PRIVATE, ticks, NULL, NULL, 0);
        }
    }
    return NULL;
}

static bool start_thread(void)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;

    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started = pthread_create(&ticker.thread, &attributes, tick, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (is_started) {
        pthread_setname_np(ticker.thread, "xprof-ticker");
    }
    return is_started;
}

const char *xp_ticker_start(void)
{
    if (ticker.is_running) {
        return NULL;
    }
    if (!XP_JIT_TAKES_INTERRUPTS && xp_mode_can_jit()) {
        return "PHP 8.1's JIT cannot be interrupted safely, so only waits were sampled. Use PHP "
               "8.2 or later, or set opcache.jit=disable.";
    }
    ticker.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (ticker.timer < 0) {
        return "This PHP worker could not create a timer (timerfd_create), so only its waits "
               "were sampled. Check its limit on open files.";
    }
    ticker.timer = xp_descriptor_move_up(ticker.timer);
    atomic_store(&ticker.must_stop, false);

    /* A fork may have come between a tick and its interrupt. */
    if (atomic_load(&ticker.ticks) > 0) {
        xp_request_vm_interrupt();
    }
    ticker.is_running = start_thread();
    if (!ticker.is_running) {
        close(ticker.timer);
        return "This PHP worker could not start a thread, so only its waits were sampled. "
               "Check its limit on tasks (TasksMax, RLIMIT_NPROC).";
    }
    return NULL;
}

static struct timespec timespec_of(uint64_t microseconds)
{
    return (struct timespec){(time_t)(microseconds / 1000000),
                             (long)(microseconds % 1000000) * 1000};
}

void xp_ticker_set(uint64_t first_us, uint64_t period_us)
{
    struct itimerspec times = {timespec_of(period_us), timespec_of(first_us)};

    if (ticker.is_running) {
        timerfd_settime(ticker.timer, TFD_TIMER_ABSTIME, &times, NULL);
    }
}

XP_HOT bool xp_ticker_take(const void **frame)
{
    if (atomic_load_explicit(&ticker.ticks, memory_order_relaxed) == 0) {
        return false;
    }
    *frame = atomic_load(&ticker.frame);
    if (atomic_exchange(&ticker.ticks, 0) >= TICKS_BEFORE_REST) {
        syscall(SYS_futex, &ticker.ticks, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
    return true;
}

XP_HOT void xp_ticker_resume(void)
{
    if (atomic_load_explicit(&ticker.ticks, memory_order_relaxed) >= TICKS_BEFORE_REST) {
        atomic_store(&ticker.ticks, 1);
        syscall(SYS_futex, &ticker.ticks, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
}

void xp_ticker_stop(void)
{
    const void *frame;

    if (ticker.is_running) {
        atomic_store(&ticker.must_stop, true);
        xp_ticker_take(&frame);
        xp_ticker_set(1, 1000);
        pthread_join(ticker.thread, NULL);
        xp_ticker_forget();
    }
}

void xp_ticker_forget(void)
{
    if (ticker.is_running) {
        ticker.is_running = false;
        close(ticker.timer);
    }
}
