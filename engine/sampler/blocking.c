/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/blocking.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/thread.h"
#include "engine/sampler/source.h"

// clang-format off
#define INTERRUPTIBLE_CALLS(X) \
    X(accept) X(accept4) X(clock_nanosleep) X(connect) X(epoll_wait) X(nanosleep) X(poll) \
    X(__poll_chk) X(read) X(__read_chk) X(readv) X(recv) X(__recv_chk) X(recvfrom) X(recvmsg) \
    X(select) X(sem_timedwait) X(semop) X(semtimedop) X(send) X(sendfile) X(sendfile64) \
    X(sendmsg) X(sendto) X(sleep) X(usleep) X(write) X(writev)
#define OTHER_CALLS(X) \
    X(epoll_pwait) X(fcntl) X(fcntl64) X(fdatasync) X(flock) X(fsync) X(getaddrinfo) \
    X(getnameinfo) X(ppoll) X(pread64) X(pselect) X(pthread_cond_timedwait) X(pthread_cond_wait) \
    X(pthread_mutex_lock) X(pthread_mutex_timedlock) X(pthread_rwlock_rdlock) \
    X(pthread_rwlock_wrlock) X(sem_wait) X(waitpid)
// clang-format on

static int main_syscall_file = -1;
static int main_tid;

void xp_wait_publish(xp_wait_t *wait, uintptr_t function, const xp_call_site_t *site)
{
    atomic_store_explicit(&wait->function, function, memory_order_relaxed);
    atomic_store_explicit(&wait->ip, site->ip, memory_order_relaxed);
    atomic_store_explicit(&wait->sp, site->sp, memory_order_relaxed);
    atomic_store_explicit(&wait->bp, site->bp, memory_order_relaxed);
    atomic_store_explicit(&wait->since_ns, xp_clock_now(), memory_order_release);
}

uint64_t xp_wait_read(xp_position_t *position, xp_wait_t *wait)
{
    uint64_t since = wait->since_ns;

    if (since) {
        position->callee = wait->function;
        xp_registers_of_call(&position->registers, &(xp_call_site_t){wait->ip, wait->sp, wait->bp});
    }
    return since;
}

static long call(xp_function_t *real, const long *in)
{
    return ((xp_blocking_function_t *)real)(in[0], in[1], in[2], in[3], in[4], in[5]);
}

/* A counter's interrupt comes a little late, when the thread may be inside its next system call. */
static long call_undisturbed(xp_function_t *real, const long *arguments)
{
    sigset_t ours;
    sigset_t before;

    sigemptyset(&ours);
    sigaddset(&ours, XP_SAMPLE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &ours, &before);
    long result = call(real, arguments);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static long stand_in(xp_function_t *real, const long *arguments, const xp_call_site_t *site)
{
    if (xp_sampling_session(XP_SOURCE_PERF)) {
        return call_undisturbed(real, arguments);
    }
    xp_thread_t *thread = xp_sampling_session(XP_SOURCE_WALL) ? xp_thread_self() : NULL;

    if (!thread) {
        return call(real, arguments);
    }
    xp_wait_publish(&thread->wait, (uintptr_t)real, site);
    long result = call(real, arguments);

    atomic_store_explicit(&thread->wait.since_ns, 0, memory_order_release);
    return result;
}

#define DEFINE_WRAPPER(name)                                                                       \
    static xp_function_t *_Atomic real_##name;                                                     \
    static long wrap_##name(long a, long b, long c, long d, long e, long f)                        \
    {                                                                                              \
        return stand_in(real_##name, (const long[]){a, b, c, d, e, f}, &XP_CALL_SITE());           \
    }
#define HOOK(name) {#name, (xp_function_t *)wrap_##name, &real_##name},

INTERRUPTIBLE_CALLS(DEFINE_WRAPPER)
OTHER_CALLS(DEFINE_WRAPPER)

xp_got_hooks_t xp_blocking_hooks(void)
{
    static const xp_got_hook_t hooks[] = {INTERRUPTIBLE_CALLS(HOOK) OTHER_CALLS(HOOK)};

    return (xp_got_hooks_t){hooks, sizeof(hooks) / sizeof(hooks[0])};
}

xp_got_hooks_t xp_blocking_interruptible_hooks(void)
{
    static const xp_got_hook_t hooks[] = {INTERRUPTIBLE_CALLS(HOOK)};

    return (xp_got_hooks_t){hooks, sizeof(hooks) / sizeof(hooks[0])};
}

void xp_blocking_open_procfs(void)
{
    if (main_syscall_file >= 0) {
        close(main_syscall_file);
    }
    main_syscall_file = open("/proc/thread-self/syscall", O_RDONLY | O_CLOEXEC);
    main_tid = xp_thread_id();
}

static bool read_syscall_file(char *text, size_t size, int tid)
{
    if (tid != main_tid || main_syscall_file < 0) {
        return xp_thread_read_file(text, size, tid, "syscall");
    }
    ssize_t length = pread(main_syscall_file, text, size - 1, 0);

    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool xp_blocking_needs_hooks(void)
{
    char text[256];

    /* procfs does not show the link register, without which a stack may lack a frame. */
    return XP_ARCH_HAS_LINK_REGISTER || !read_syscall_file(text, sizeof(text), getpid());
}

/* The file says "running", or ends with the stack pointer and the instruction pointer. */
static bool parse_syscall_file(xp_registers_t *registers, char *text)
{
    char *ip = strrchr(text, ' ');

    if (!ip) {
        return false;
    }
    *ip++ = '\0';
    const char *sp = strrchr(text, ' ');

    if (!sp) {
        return false;
    }
    /* A thread that sleeps outside a call, in a page fault, has the number -1. */
    registers->interrupted = text[0] == '-';
    xp_registers_set(registers, XP_REGISTER_IP, strtoull(ip, NULL, 16));
    xp_registers_set(registers, XP_REGISTER_SP, strtoull(sp, NULL, 16));
    return true;
}

static bool is_asleep(int tid)
{
    char text[128];
    const char *name_end =
        xp_thread_read_file(text, sizeof(text), tid, "stat") ? strrchr(text, ')') : NULL;

    return name_end && name_end[1] == ' ' && name_end[2] != 'R';
}

bool xp_blocking_locate(xp_position_t *position, xp_thread_t *thread)
{
    char text[256];

    *position = (xp_position_t){0};
    if (xp_wait_read(position, &thread->wait)) {
        return true;
    }
    if (read_syscall_file(text, sizeof(text), thread->tid)) {
        return parse_syscall_file(&position->registers, text);
    }
    return is_asleep(thread->tid);
}
