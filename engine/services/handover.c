/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/shm/handover.h"

/* When accept() fails, as for lack of descriptors, the connection stays and would wake us again. */
#define PAUSE_AFTER_ERROR_US 20000

/* The shortest time slice that Linux grants. */
#define SHORT_SLICE_NS 100000

static struct {
    xp_segment_t *segment;
    int file;
    int listeners; /* An epoll set. */
} thread = {.listeners = -1};

/** The socket in the state directory. Only the work thread uses this. */
static struct {
    const char *state_dir;
    const char *path;
    int listener;
    ino_t inode;
} in_directory = {.listener = -1};

/**
 * On a busy machine, Linux 6.12 and later run a thread sooner after it wakes if it asks for short
 * time slices. That takes no privilege, and earlier kernels ignore it. glibc has no wrapper.
 */
static void ask_for_quick_wakeups(void)
{
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime;
        uint64_t deadline;
        uint64_t period;
    } attributes = {.size = sizeof attributes,
                    .policy = SCHED_OTHER,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime = SHORT_SLICE_NS};

    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void answer(int listener)
{
    uid_t peer = (uid_t)-1; /* stays so if accept() fails, which may be with EACCES too */
    apr_status_t rv = xp_handover_answer(&peer, listener, thread.file);

    if (rv == APR_EACCES && peer != (uid_t)-1) {
        thread.segment->refused.user = peer;
        thread.segment->refused.seen = (uint32_t)(xp_clock_now() / XP_NS_PER_SECOND);
    } else if (rv != APR_SUCCESS && rv != APR_EAGAIN) {
        apr_sleep(PAUSE_AFTER_ERROR_US);
    }
}

static void *answer_for_ever(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "xprof-handover");
    ask_for_quick_wakeups();
    for (;;) {
        struct epoll_event event;

        if (epoll_wait(thread.listeners, &event, 1, -1) == 1) {
            answer(event.data.fd);
        }
    }
    return NULL;
}

static bool watch(int listener)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = listener};

    return epoll_ctl(thread.listeners, EPOLL_CTL_ADD, listener, &event) == 0;
}

apr_status_t xp_handover_thread_start(xp_segment_t *segment, int listener, int file)
{
    pthread_t id;

    thread.segment = segment;
    thread.file = file;
    thread.listeners = epoll_create1(EPOLL_CLOEXEC);
    if (thread.listeners < 0 || !watch(listener)) {
        return errno;
    }
    int error = pthread_create(&id, NULL, answer_for_ever, NULL);
    return error != 0 ? error : pthread_detach(id);
}

static ino_t inode_at_path(void)
{
    struct stat status;

    return lstat(in_directory.path, &status) == 0 ? status.st_ino : 0;
}

static bool is_in_place(void)
{
    return in_directory.inode != 0 && inode_at_path() == in_directory.inode;
}

/** A failure needs no report of its own: health already tells of a directory that is unusable. */
static void keep_in_place(void *state, apr_pool_t *scratch)
{
    int listener;

    (void)state;
    (void)scratch;
    if (is_in_place() || xp_handover_listen_in(&listener, in_directory.state_dir) != APR_SUCCESS) {
        return;
    }
    if (in_directory.listener < 0) {
        in_directory.listener = listener;
    } else {
        /* The thread may be about to use the old descriptor, so that must remain a listener. */
        (void)dup3(listener, in_directory.listener, O_CLOEXEC);
        close(listener);
    }
    in_directory.inode = watch(in_directory.listener) ? inode_at_path() : 0;
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    in_directory.state_dir = collector->settings->state_dir;
    in_directory.path =
        apr_pstrcat(collector->pool, in_directory.state_dir, "/" XP_HANDOVER_SOCKET, NULL);
    keep_in_place(*state, NULL);
    return APR_SUCCESS;
}

static void stop(void *state)
{
    (void)state;
    if (is_in_place()) {
        (void)unlink(in_directory.path);
    }
}

const xp_service_t xp_handover_service = {
    .name = "handover",
    .start = start,
    .work = keep_in_place,
    .stop = stop,
};
