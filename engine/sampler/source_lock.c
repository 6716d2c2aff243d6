/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/source.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>

#include "engine/sampler/blocking.h"

/*
 * Times waits for locks. APR's thread, process and global mutexes all end in one of the calls
 * wrapped here, as do PHP's flock() and its session files. Each wrapper first tries the lock
 * without waiting, and does not time a free one. On a busy machine, being preempted in that call
 * would look like a wait.
 */

/* A wait shorter than the period is added up, and sampled when the sum reaches it. */
static void charge(xp_thread_t *thread, uint64_t waited, uintptr_t function,
                   const xp_call_site_t *site)
{
    const xp_session_t *session = xp_sampling_session(XP_SOURCE_LOCK);

    if (!session) {
        return;
    }
    xp_sample_prepare_self(thread, session);
    if (waited < thread->period) {
        thread->counted += waited;
        if (thread->counted < thread->period) {
            return;
        }
        waited = thread->counted;
        thread->counted = 0;
    }
    thread->period = xp_pace_next(&thread->pace, session->options.interval);
    xp_sample_call(thread, function, site, (xp_weight_t){1, waited});
}

static xp_function_t *_Atomic real_pthread_mutex_lock;

/* Idle children queue for httpd's accept mutex, and those waits would bury all others. */
static bool is_waiting_for_work(const xp_thread_t *thread, xp_function_t *real, const long *in)
{
    const int glibc_process_shared = 128;

    if (thread->work) {
        return false;
    }
    return real != real_pthread_mutex_lock ||
           (((const pthread_mutex_t *)xp_pointer(in[0]))->__data.__kind & glibc_process_shared);
}

static long wait_for(xp_function_t *real, const long *in, const xp_call_site_t *site)
{
    xp_thread_t *thread = xp_sampling_session(XP_SOURCE_LOCK) ? xp_thread_self() : NULL;

    if (thread && is_waiting_for_work(thread, real, in)) {
        thread = NULL;
    }
    if (thread) {
        xp_wait_publish(&thread->wait, (uintptr_t)real, site);
    }
    long result = ((xp_blocking_function_t *)real)(in[0], in[1], in[2], in[3]);
    uint64_t since = thread ? atomic_exchange(&thread->wait.since_ns, 0) : 0;

    if (since) {
        charge(thread, xp_clock_now() - since, (uintptr_t)real, site);
    }
    return result;
}

/* Each of these returns true, and the call's result, if the call cannot or need not wait. */

static bool try_mutex(long *result, xp_function_t *real, const long *in)
{
    (void)real;
    *result = pthread_mutex_trylock(xp_pointer(in[0]));
    return *result != EBUSY;
}

static bool try_reading(long *result, xp_function_t *real, const long *in)
{
    (void)real;
    *result = pthread_rwlock_tryrdlock(xp_pointer(in[0]));
    return *result == 0;
}

static bool try_writing(long *result, xp_function_t *real, const long *in)
{
    (void)real;
    *result = pthread_rwlock_trywrlock(xp_pointer(in[0]));
    return *result == 0;
}

/* A try that fails leaves no trace in errno. */
static bool try_with(long *result, xp_function_t *real, long a, long b, long c)
{
    int error = errno;

    *result = ((xp_blocking_function_t *)real)(a, b, c);
    errno = error;
    return (int)*result == 0;
}

static bool try_flock(long *result, xp_function_t *real, const long *in)
{
    if (in[1] & (LOCK_NB | LOCK_UN)) {
        *result = ((xp_blocking_function_t *)real)(in[0], in[1]);
        return true;
    }
    return try_with(result, real, in[0], in[1] | LOCK_NB, 0);
}

static bool try_fcntl(long *result, xp_function_t *real, const long *in)
{
    int command = (int)in[1];

    if (command != F_SETLKW && command != F_OFD_SETLKW) {
        *result = ((xp_blocking_function_t *)real)(in[0], in[1], in[2]);
        return true;
    }
    return try_with(result, real, in[0], command == F_SETLKW ? F_SETLK : F_OFD_SETLK, in[2]);
}

static bool try_semaphore(long *result, xp_function_t *real, const long *in)
{
    (void)real;
    return try_with(result, (xp_function_t *)sem_trywait, in[0], 0, 0);
}

static bool try_semop(long *result, xp_function_t *real, const long *in)
{
    struct sembuf operation;

    if (in[1] == 0 || in[2] != 1) {
        return false;
    }
    operation = *(const struct sembuf *)xp_pointer(in[1]);
    operation.sem_flg |= IPC_NOWAIT;
    (void)real;
    return try_with(result, (xp_function_t *)semop, in[0], (long)&operation, 1);
}

// clang-format off
#define LOCKING_CALLS(X) \
    X(pthread_mutex_lock, try_mutex) X(pthread_mutex_timedlock, try_mutex) \
    X(pthread_rwlock_rdlock, try_reading) X(pthread_rwlock_wrlock, try_writing) \
    X(flock, try_flock) X(fcntl, try_fcntl) X(fcntl64, try_fcntl) \
    X(sem_wait, try_semaphore) X(sem_timedwait, try_semaphore) \
    X(semop, try_semop) X(semtimedop, try_semop)
// clang-format on

#define DEFINE_WRAPPER(name, try)                                                                  \
    static xp_function_t *_Atomic real_##name;                                                     \
    static long wrap_##name(long a, long b, long c, long d)                                        \
    {                                                                                              \
        const long in[] = {a, b, c, d};                                                            \
        long result;                                                                               \
                                                                                                   \
        return try(&result, real_##name, in) ? result                                              \
                                             : wait_for(real_##name, in, &XP_CALL_SITE());         \
    }
#define HOOK(name, try) {#name, (xp_function_t *)wrap_##name, &real_##name},

LOCKING_CALLS(DEFINE_WRAPPER)

static xp_got_hooks_t hooks(void)
{
    static const xp_got_hook_t list[] = {LOCKING_CALLS(HOOK)};

    return (xp_got_hooks_t){list, sizeof(list) / sizeof(list[0])};
}

/*
 * Charge a wait that outlasts the session. The waiting thread may wake meanwhile: whichever thread
 * clears `since_ns` charges it.
 */
static void unwatch(xp_thread_t *thread)
{
    xp_position_t position;
    uint64_t since = xp_wait_read(&position, &thread->wait);

    if (!since || !xp_memory_allows_foreign()) {
        return;
    }
    xp_record_t *record =
        mmap(NULL, sizeof(*record), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (record == MAP_FAILED) {
        return;
    }
    if (xp_sample_other(record, thread, &position) &&
        atomic_compare_exchange_strong(&thread->wait.since_ns, &since, 0)) {
        xp_sample_send(record, (xp_weight_t){1, xp_clock_now() - since});
    }
    munmap(record, sizeof(*record));
}

/* Forget a wait that an earlier wall session published, since it may not be for a lock. */
static int watch(xp_thread_t *thread, const xp_session_t *session)
{
    uint64_t since = thread->wait.since_ns;

    if (since < session->start_ns) {
        atomic_compare_exchange_strong(&thread->wait.since_ns, &since, 0);
    }
    return 0;
}

const xp_sample_source_t xp_lock_source = {
    .hooks = hooks,
    .watch = watch,
    .unwatch = unwatch,
};
