/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "engine/base/hot.h"
#include "engine/sampler/worker_session.h"
#include "engine/sampler/region.h"
#include "engine/sampler/source.h"

#define STACK_BYTES (256 * XP_KIB)
#define EXIT_PATIENCE_SECONDS 1

static struct {
    _Atomic bool running;
    _Atomic bool stopping;
    xp_segment_t *segment;
    pthread_t thread;
    int setup_error;
} agent XP_HOT_DATA;

static void *control(void *unused)
{
    xp_sampler_region_t *region = xp_sampler_region(agent.segment);

    (void)unused;
    xp_thread_ignore_self();
    pthread_setname_np(pthread_self(), "xprof-control");
    for (uint32_t seen = region->wakeup; !agent.stopping; seen = region->wakeup) {
        xp_wakeup_wait(region, seen, xp_worker_session_update(agent.segment));
    }
    xp_worker_session_leave();
    return NULL;
}

static void forget_in_child(void)
{
    agent.running = false;
    xp_sampling_forget();
}

void xp_agent_stay_loaded(void)
{
    Dl_info self;

    if (dladdr(&agent, &self)) {
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
}

static void set_up(void)
{
    xp_agent_stay_loaded();
    agent.setup_error = xp_threads_init();
    if (agent.setup_error == 0) {
        agent.setup_error = pthread_atfork(NULL, NULL, forget_in_child);
    }
}

/* The control thread blocks every signal, so it never takes one meant for the site's threads. */
static int create_control_thread(void)
{
    pthread_attr_t attributes;
    sigset_t everything;
    sigset_t mask;

    sigfillset(&everything);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &everything, &mask);
    int error = pthread_create(&agent.thread, &attributes, control, NULL);

    /* The threaded MPMs block all signals. Worker threads must inherit this one unblocked. */
    sigdelset(&mask, XP_SAMPLE_SIGNAL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

int xp_agent_start(xp_segment_t *segment)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (agent.running || !XP_ARCH_KNOWN) {
        return 0;
    }
    pthread_once(&once, set_up);
    if (agent.setup_error) {
        return agent.setup_error;
    }
    agent.segment = segment;
    agent.stopping = false;
    xp_thread_self();
    /*
     * Join a running session now, so that the first request is sampled however late the thread
     * starts.
     */
    xp_worker_session_update(segment);
    int error = create_control_thread();

    if (error) {
        xp_worker_session_leave();
        return error;
    }
    xp_workers_add_self(xp_sampler_region(segment));
    agent.running = true;
    return 0;
}

void xp_agent_stop(bool exiting)
{
    struct timespec limit;

    if (!atomic_exchange(&agent.running, false)) {
        return;
    }
    agent.stopping = true;
    xp_workers_remove_self(xp_sampler_region(agent.segment));
    xp_wakeup_own(xp_sampler_region(agent.segment));
    if (exiting) {
        clock_gettime(CLOCK_REALTIME, &limit);
        limit.tv_sec += EXIT_PATIENCE_SECONDS;
        pthread_timedjoin_np(agent.thread, NULL, &limit);
    } else {
        pthread_join(agent.thread, NULL);
    }
}

XP_HOT xp_thread_t *xp_agent_begin_work(const void *work)
{
    xp_thread_t *thread = agent.running ? xp_thread_self() : NULL;

    if (!thread) {
        return NULL;
    }
    thread->work = (uintptr_t)work;
    if (work && xp_worker_session_needs_waking(thread)) {
        xp_wakeup_own(xp_sampler_region(agent.segment));
    }
    return thread;
}

void xp_agent_end_work(xp_thread_t *thread, const void *work)
{
    uintptr_t expected = (uintptr_t)work;

    if (thread) {
        atomic_compare_exchange_strong(&thread->work, &expected, 0);
    }
}

static bool counts_allocations(void)
{
    return xp_sampling_session(XP_SOURCE_ALLOC) != NULL;
}

const xp_sampler_link_t xp_agent_link = {
    .offer = xp_sampling_set_runtime,
    .counts_allocations = counts_allocations,
    .allocated = xp_alloc_count,
};
