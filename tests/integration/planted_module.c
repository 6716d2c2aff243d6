/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An httpd module with known costs, for the sampling tests. /planted/NAME does one kind of work,
 * and answers with JSON: what each function measured of itself.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <httpd.h>
#include <http_config.h>
#include <http_protocol.h>
#include <apr_proc_mutex.h>
#include <apr_thread_mutex.h>

#define MS 1000000L
#define PLANTED __attribute__((noipa))

static long now(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline __attribute__((always_inline)) long burn(long ms)
{
    long start = now(CLOCK_THREAD_CPUTIME_ID);

    while (now(CLOCK_THREAD_CPUTIME_ID) - start < ms * MS) {
        for (volatile int i = 0; i < 50000; i++) {
        }
    }
    return now(CLOCK_THREAD_CPUTIME_ID) - start;
}

PLANTED long planted_seventy(void)
{
    return burn(280);
}

PLANTED long planted_twenty(void)
{
    return burn(80);
}

PLANTED long planted_ten(void)
{
    return burn(40);
}

/* Nameless once the module is stripped, and next to exported functions. */
static PLANTED long planted_private(void)
{
    return burn(100);
}

static void cpu(request_rec *r)
{
    ap_rprintf(r, "{\"planted_seventy\": %ld, ", planted_seventy());
    ap_rprintf(r, "\"planted_twenty\": %ld, ", planted_twenty());
    ap_rprintf(r, "\"planted_ten\": %ld}", planted_ten());
}

static void private(request_rec *r)
{
    ap_rprintf(r, "{\"planted_private\": %ld}", planted_private());
}

/* Allocation. */

PLANTED long planted_malloc(void)
{
    for (int i = 0; i < 20000; i++) {
        void *volatile block = malloc(4096);

        free(block);
    }
    return 20000L * 4096;
}

/* Each pool takes its blocks from malloc afresh, which must not count twice. */
PLANTED long planted_pool(void)
{
    for (int round = 0; round < 40; round++) {
        apr_pool_t *pool;

        apr_pool_create_unmanaged(&pool);
        for (int i = 0; i < 1000; i++) {
            void *volatile block = apr_palloc(pool, 1000);

            (void)block;
        }
        apr_pool_destroy(pool);
    }
    return 40L * 1000 * 1000;
}

static void alloc(request_rec *r)
{
    ap_rprintf(r, "{\"planted_malloc\": %ld, \"planted_pool\": %ld}", planted_malloc(),
               planted_pool());
}

PLANTED long planted_faults(void)
{
    const long pages = 3000;
    volatile char *bytes =
        mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)bytes, pages * 4096, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) {
        bytes[i * 4096] = 1;
    }
    munmap((void *)bytes, pages * 4096);
    return pages;
}

static void faults(request_rec *r)
{
    ap_rprintf(r, "{\"planted_faults\": %ld}", planted_faults());
}

/* Locks. A second thread takes one, says so, and keeps it for a while. */

typedef struct {
    void (*change)(void *lock, int take);
    void *lock;
    pthread_barrier_t taken;
} rival_t;

static void *hold(void *data)
{
    rival_t *rival = data;

    rival->change(rival->lock, 1);
    pthread_barrier_wait(&rival->taken);
    usleep(100000);
    rival->change(rival->lock, 0);
    return NULL;
}

static inline __attribute__((always_inline)) long contend(void (*change)(void *, int), void *lock)
{
    rival_t rival = {.change = change, .lock = lock};
    pthread_t thread;

    pthread_barrier_init(&rival.taken, NULL, 2);
    pthread_create(&thread, NULL, hold, &rival);
    pthread_barrier_wait(&rival.taken);
    long start = now(CLOCK_MONOTONIC);

    change(lock, 1);
    long waited = now(CLOCK_MONOTONIC) - start;

    change(lock, 0);
    pthread_join(thread, NULL);
    return waited;
}

static void change_pthread(void *lock, int take)
{
    take ? pthread_mutex_lock(lock) : pthread_mutex_unlock(lock);
}

static void change_apr(void *lock, int take)
{
    take ? apr_thread_mutex_lock(lock) : apr_thread_mutex_unlock(lock);
}

static void change_process(void *lock, int take)
{
    take ? apr_proc_mutex_lock(lock) : apr_proc_mutex_unlock(lock);
}

PLANTED long planted_pthread_mutex(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    return contend(change_pthread, &mutex);
}

PLANTED long planted_apr_mutex(apr_pool_t *pool)
{
    apr_thread_mutex_t *mutex;

    apr_thread_mutex_create(&mutex, APR_THREAD_MUTEX_DEFAULT, pool);
    return contend(change_apr, mutex);
}

PLANTED long planted_semaphore(apr_pool_t *pool)
{
    apr_proc_mutex_t *mutex;

    apr_proc_mutex_create(&mutex, NULL, APR_LOCK_SYSVSEM, pool);
    return contend(change_process, mutex);
}

PLANTED long planted_free_mutex(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    for (int i = 0; i < 200000; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return 0;
}

static void lock(request_rec *r)
{
    ap_rprintf(r, "{\"planted_pthread_mutex\": %ld, ", planted_pthread_mutex());
    ap_rprintf(r, "\"planted_apr_mutex\": %ld, ", planted_apr_mutex(r->pool));
    ap_rprintf(r, "\"planted_semaphore\": %ld, ", planted_semaphore(r->pool));
    ap_rprintf(r, "\"planted_free_mutex\": %ld}", planted_free_mutex());
}

/* Wall time. */

PLANTED long planted_sleep(void)
{
    long start = now(CLOCK_MONOTONIC);

    apr_sleep(400000);
    return now(CLOCK_MONOTONIC) - start;
}

PLANTED long planted_spin(void)
{
    long start = now(CLOCK_MONOTONIC);

    burn(200);
    return now(CLOCK_MONOTONIC) - start;
}

static void wall(request_rec *r)
{
    ap_rprintf(r, "{\"planted_spin\": %ld, ", planted_spin());
    ap_rprintf(r, "\"planted_sleep\": %ld}", planted_sleep());
}

/* A forked child inherits our wrappers, but no control thread. */
static int run_child(void)
{
    pid_t child = fork();
    int status = -1;

    if (child == 0) {
        char *volatile block = malloc(1000000);

        block[0] = 7;
        usleep(100);
        _exit(block[0]);
    }
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

/* Short sleeps straight after work, when a late signal would strike. None may be interrupted. */
static void naps(request_rec *r)
{
    int interrupted = 0;

    for (int i = 0; i < 10; i++) {
        char *volatile block = calloc(1, 300000);

        block[200000] = 1;
        free(block);
        burn(1);
        interrupted += (i % 2 ? usleep(500) : poll(NULL, 0, 1)) != 0;
    }
    ap_rprintf(r, "{\"interrupted\": %d, \"child\": %d}", interrupted, run_child());
}

/* Frames that defeat a simple unwinder. */

static void on_signal(int number)
{
    (void)number;
    planted_ten();
}

PLANTED void planted_raise(void)
{
    sigset_t set;

    signal(SIGUSR2, on_signal);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(SIGUSR2);
}

PLANTED long planted_realigned(int size)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char variable[size];

    aligned[0] = variable[0] = 1;
    return planted_twenty() + aligned[0] + variable[0];
}

PLANTED void planted_generated(void)
{
#ifdef __aarch64__
    /*
     * stp x29, x30, [sp, -32]!; stp xzr, xzr, [sp, 16]; mov x30, 0
     * 1: subs x0, x0, 1; b.ne 1b; ldp x29, x30, [sp], 32; ret
     */
    static const uint32_t code[] = {0xa9be7bfd, 0xa9017fff, 0xd280001e, 0xf1000400,
                                    0x54ffffe1, 0xa8c27bfd, 0xd65f03c0};
#else
    /* push %rbp; mov $-1, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
    static const char code[] = "\x55\x48\xc7\xc5\xff\xff\xff\xff\x48\xff\xcf\x75\xfb\x5d\xc3";
#endif
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, (char *)page + sizeof(code));
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(long))page)(100000000);
    munmap(page, 4096);
}

/* Its table says that the caller's frame is at address 8. */
PLANTED void planted_wrong_table(void)
{
    long count = 100000000;

#ifdef __aarch64__
    __asm__ volatile("mov x9, 0\n.cfi_remember_state\n.cfi_def_cfa x9, 8\n"
                     "1: subs %0, %0, 1\nb.ne 1b\n.cfi_restore_state"
                     : "+r"(count)
                     :
                     : "x9", "cc");
#else
    __asm__ volatile(".cfi_remember_state\n.cfi_def_cfa %%rax, 8\n"
                     "1: dec %0\njnz 1b\n.cfi_restore_state"
                     : "+c"(count)
                     : "a"(0L));
#endif
}

static void awkward(request_rec *r)
{
    planted_raise();
    planted_realigned(100);
    planted_generated();
    planted_wrong_table();
    ap_rputs("{}", r);
}

static void claim_signal(request_rec *r)
{
    signal(SIGURG, on_signal);
    ap_rprintf(r, "{\"pid\": %d}", getpid());
}

/* As systemd's SystemCallFilter does by default. */
static void confine(request_rec *r)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof(rules) / sizeof(rules[0]), rules};

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ap_rprintf(r, "{\"result\": %ld}",
               syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

int planted_handler(request_rec *r)
{
    static const struct {
        const char *uri;
        void (*run)(request_rec *r);
    } pages[] = {
        {"/planted/cpu", cpu},
        {"/planted/private", private},
        {"/planted/alloc", alloc},
        {"/planted/faults", faults},
        {"/planted/lock", lock},
        {"/planted/wall", wall},
        {"/planted/naps", naps},
        {"/planted/awkward", awkward},
        {"/planted/signal", claim_signal},
        {"/planted/confine", confine},
    };

    for (size_t i = 0; i < sizeof(pages) / sizeof(pages[0]); i++) {
        if (strcmp(r->uri, pages[i].uri) == 0) {
            pages[i].run(r);
            return OK;
        }
    }
    return DECLINED;
}

/*
 * At a graceful restart prefork signals its busy children, which cuts their sleeps short with or
 * without a profiler. Held back during requests, that signal cannot be mistaken for ours.
 */
static sigset_t mask_between_requests;

static int hold_restart(request_rec *r)
{
    sigset_t set;

    (void)r;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, &mask_between_requests);
    return DECLINED;
}

static int allow_restart(request_rec *r)
{
    (void)r;
    pthread_sigmask(SIG_SETMASK, &mask_between_requests, NULL);
    return DECLINED;
}

static void register_hooks(apr_pool_t *pool)
{
    (void)pool;
    ap_hook_handler(planted_handler, NULL, NULL, APR_HOOK_FIRST);
    if (ap_find_linked_module("prefork.c")) {
        ap_hook_post_read_request(hold_restart, NULL, NULL, APR_HOOK_MIDDLE);
        ap_hook_log_transaction(allow_restart, NULL, NULL, APR_HOOK_MIDDLE);
    }
}

module planted_module = {STANDARD20_MODULE_STUFF, .register_hooks = register_hooks};
