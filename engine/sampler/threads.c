/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/base/hot.h"
#include "engine/base/thread.h"

/* At most 2,000 samples a second on a thread. */
#define PACE_WINDOW_NS (100 * XP_NS_PER_MS)
#define PACE_SAMPLES 200
#define PACE_MAX_DOUBLINGS 20

/* Only the slots that are used ever become private memory. */
static xp_thread_t slots[XP_MAX_THREADS];
static xp_thread_t ignored;
static _Atomic size_t slots_used;
static atomic_flag claiming = ATOMIC_FLAG_INIT;
static pthread_key_t own_slot XP_HOT_DATA;

uint64_t xp_pace_next(xp_pace_t *pace, uint64_t interval)
{
    uint64_t now = xp_clock_coarse();
    uint64_t elapsed = now - pace->window_start_ns;

    if (elapsed >= 10 * PACE_WINDOW_NS) {
        *pace = (xp_pace_t){now, 0, 0};
    } else if (elapsed >= PACE_WINDOW_NS) {
        bool relax = pace->doublings > 0 && pace->count < PACE_SAMPLES / 2;

        *pace = (xp_pace_t){now, 0, pace->doublings - relax};
    } else if (++pace->count >= PACE_SAMPLES && pace->doublings < PACE_MAX_DOUBLINGS) {
        *pace = (xp_pace_t){now, 0, pace->doublings + 1};
    }
    return interval << pace->doublings;
}

/* SplitMix64. */
uint64_t xp_random_below(uint64_t *state, uint64_t limit)
{
    uint64_t bits = (*state += UINT64_C(0x9e3779b97f4a7c15));

    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ (bits >> 31)) % limit;
}

static bool try_lock(void)
{
    return !atomic_flag_test_and_set(&claiming);
}

static void lock(void)
{
    while (!try_lock()) {
        sched_yield();
    }
}

static void unlock(void)
{
    atomic_flag_clear(&claiming);
}

static xp_thread_t *claim(int tid)
{
    size_t used = atomic_load(&slots_used);
    xp_thread_t *thread = used < XP_MAX_THREADS ? &slots[used] : NULL;

    for (size_t i = used; i-- > 0;) {
        if (slots[i].tid == tid) {
            return &slots[i];
        }
        if (slots[i].tid == 0) {
            thread = &slots[i];
        }
    }
    if (thread) {
        thread->work = 0;
        thread->wait.since_ns = 0;
        thread->counter = -1;
        thread->timer = -1;
        thread->session = 0;
        thread->muted = false;
        thread->tid = tid;
        atomic_store(&slots_used, used + (thread == &slots[used]));
    }
    return thread;
}

static void on_thread_exit(void *slot)
{
    xp_thread_t *thread = slot;

    thread->work = 0;
    if (try_lock()) {
        if (!thread->watched) {
            thread->tid = 0;
        }
        unlock();
    }
}

int xp_threads_init(void)
{
    return pthread_key_create(&own_slot, on_thread_exit);
}

XP_HOT xp_thread_t *xp_thread_self(void)
{
    xp_thread_t *thread = pthread_getspecific(own_slot);

    /* The lock also ends the recursion if pthread_setspecific allocates. */
    if (!thread && try_lock()) {
        int error = errno;

        thread = claim(xp_thread_id());
        pthread_setspecific(own_slot, thread ? thread : &ignored);
        unlock();
        errno = error;
    }
    return thread == &ignored ? NULL : thread;
}

void xp_thread_ignore_self(void)
{
    lock();
    pthread_setspecific(own_slot, &ignored);
    unlock();
}

xp_thread_t *xp_thread_at(size_t index)
{
    return index < atomic_load(&slots_used) ? &slots[index] : NULL;
}

size_t xp_thread_index(const xp_thread_t *thread)
{
    return (size_t)(thread - slots);
}

/* Not opendir: one malloc would give the control thread an arena of its own. */
void xp_threads_discover(void)
{
    _Alignas(struct dirent64) char entries[2048];
    int directory = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int self = xp_thread_id();
    ssize_t length;

    if (directory < 0) {
        return;
    }
    while ((length = syscall(SYS_getdents64, directory, entries, sizeof(entries))) > 0) {
        for (ssize_t at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            int tid = (int)strtol(entries + at + offsetof(struct dirent64, d_name), NULL, 10);

            if (tid > 0 && tid != self) {
                lock();
                claim(tid);
                unlock();
            }
        }
    }
    close(directory);
}

bool xp_thread_read_file(char *text, size_t size, int tid, const char *file)
{
    char path[64];

    (void)snprintf(path, sizeof(path), "/proc/self/task/%d/%s", tid, file);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0) {
        return false;
    }
    ssize_t length = read(descriptor, text, size - 1);

    close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool xp_thread_hold(xp_thread_t *thread)
{
    lock();
    thread->watched = thread->tid != 0;
    unlock();
    if (!thread->watched) {
        return false;
    }
    if (!xp_thread_read_file(thread->name, sizeof(thread->name), thread->tid, "comm")) {
        (void)snprintf(thread->name, sizeof(thread->name), "%s", program_invocation_short_name);
    }
    thread->name[strcspn(thread->name, "\n")] = '\0';
    return true;
}

bool xp_thread_is_alive(const xp_thread_t *thread)
{
    return syscall(SYS_tgkill, getpid(), thread->tid, 0) == 0 || errno != ESRCH;
}

void xp_thread_release(xp_thread_t *thread)
{
    lock();
    thread->watched = false;
    if (!xp_thread_is_alive(thread)) {
        thread->tid = 0;
    }
    unlock();
}
