/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/admission.h"

#include <malloc.h>
#include <poll.h>
#include <sched.h>

#include <apr_portable.h>
#include <http_core.h>

#include "engine/base/allowance.h"
#include "engine/base/clock.h"
#include "engine/shm/layout.h"
#include "mod_xprof/permits.h"
#include "mod_xprof/workers.h"

#define MAX_WORKERS 16
#define MAX_CPUS 4

#define MEMORY_MIB 512
#define BYTES_PER_PERMIT (MEMORY_MIB * XP_MIB / XP_PERMITS_MAX)

/* A request that takes less than these costs no more than one of the site's pages. */
#define QUICK_NS (250 * XP_NS_PER_MS)
#define LIGHT_CPU_NS (20 * XP_NS_PER_MS)

/* Some clients close their half of the connection at once, and some never read the reply. */
#define CLIENT_GRACE_NS XP_NS_PER_SECOND

#define MAX_CPU_WAIT_NS (10 * XP_NS_PER_SECOND)
#define CPU_WAIT_STEP_US 5000

struct xp_admission_t {
    xp_allowance_t allowance; /* First, so that the callbacks can cast it. */
    request_rec *r;
    xp_permits_t permits;
    xp_admission_refusal_t refusal;
    uint64_t began_ns;
    uint64_t began_cpu_ns;
    uint64_t last_check_ns;
    bool has_queued;
};

static int worker_share;
static int cpu_share;

static const xp_admission_refusal_t no_worker = {
    HTTP_SERVICE_UNAVAILABLE,
    "The profiler is busy: it already holds its share of httpd's workers. Try again shortly.",
    true};
static const xp_admission_refusal_t no_cpu = {
    HTTP_SERVICE_UNAVAILABLE,
    "The profiler is busy: other requests are using its share of the CPUs. Try again shortly.",
    true};
static const xp_admission_refusal_t no_memory = {
    HTTP_SERVICE_UNAVAILABLE,
    "The profiler is busy: other requests are using its memory. Try again shortly.", true};
static const xp_admission_refusal_t too_large = {
    HTTP_REQUEST_ENTITY_TOO_LARGE,
    "This needs more than the profiler's " APR_STRINGIFY(MEMORY_MIB) " MiB of memory. Send or "
                                                                     "select less at once.",
    false};
static const xp_admission_refusal_t client_left = {
    HTTP_SERVICE_UNAVAILABLE, "The client closed its connection, so the request was given up.",
    false};

/** The first refusal stands. @return false */
static bool refuse(xp_admission_t *admission, const xp_admission_refusal_t *refusal)
{
    if (admission->refusal.status == 0) {
        admission->refusal = *refusal;
    }
    return false;
}

apr_socket_t *xp_client_socket(const request_rec *r)
{
    return r->connection->master ? NULL : ap_get_conn_socket(r->connection);
}

static bool has_client_left(const request_rec *r)
{
    apr_socket_t *socket = xp_client_socket(r);
    struct pollfd watched = {.fd = -1, .events = POLLRDHUP};

    return r->connection->aborted ||
           (socket && apr_os_sock_get(&watched.fd, socket) == APR_SUCCESS &&
            poll(&watched, 1, 0) > 0);
}

static bool take_worker(xp_admission_t *admission)
{
    return xp_permits_take(&admission->permits, XP_PERMIT_WORKER, 1, worker_share) ||
           refuse(admission, &no_worker);
}

static bool may_go_on(xp_admission_t *admission)
{
    uint64_t elapsed_ns = xp_clock_now() - admission->began_ns;

    if (elapsed_ns > CLIENT_GRACE_NS && has_client_left(admission->r)) {
        refuse(admission, &client_left);
    }
    return admission->refusal.status == 0 && (elapsed_ns < QUICK_NS || take_worker(admission));
}

static bool may_wait(xp_allowance_t *allowance)
{
    xp_admission_t *admission = (xp_admission_t *)allowance;

    xp_permits_return(&admission->permits, XP_PERMIT_CPU);
    return may_go_on(admission);
}

static bool take_cpu(xp_admission_t *admission, uint64_t deadline_ns)
{
    uint64_t patience_ns = xp_clock_now() + MAX_CPU_WAIT_NS;

    while (!xp_permits_take(&admission->permits, XP_PERMIT_CPU, 1, cpu_share)) {
        uint64_t now = xp_clock_now();

        admission->has_queued = true;
        if (!may_go_on(admission) || now > deadline_ns || now > patience_ns) {
            return refuse(admission, &no_cpu);
        }
        apr_sleep(CPU_WAIT_STEP_US);
    }
    return true;
}

static bool may_compute(xp_allowance_t *allowance, uint64_t deadline_ns)
{
    xp_admission_t *admission = (xp_admission_t *)allowance;
    uint64_t now = xp_clock_coarse();

    /* The time went on other requests, so the same request may well succeed later. */
    if (now > deadline_ns && admission->has_queued) {
        return refuse(admission, &no_cpu);
    }
    /* Callers may ask for every row. The checks make system calls, so do them once per tick. */
    if (now == admission->last_check_ns) {
        return admission->refusal.status == 0;
    }
    admission->last_check_ns = now;
    return may_go_on(admission) &&
           (xp_clock_read(CLOCK_THREAD_CPUTIME_ID) - admission->began_cpu_ns < LIGHT_CPU_NS ||
            take_cpu(admission, deadline_ns));
}

static bool may_hold(xp_allowance_t *allowance, size_t bytes)
{
    xp_admission_t *admission = (xp_admission_t *)allowance;

    /* A quick route must answer even while uploads hold all of the memory. */
    if (bytes < XP_MIB) {
        return true;
    }
    if (bytes >= MEMORY_MIB * XP_MIB) {
        return refuse(admission, &too_large);
    }
    return xp_permits_take(&admission->permits, XP_PERMIT_MEMORY,
                           (int)(bytes / BYTES_PER_PERMIT) + 1, XP_PERMITS_MAX) ||
           refuse(admission, &no_memory);
}

/* Runs after the cleanups that free the request's buffers, since it was registered before them. */
static apr_status_t return_memory(void *data)
{
    xp_admission_t *admission = data;

#ifdef __GLIBC__
    /* Otherwise every child that once served a large request would stay that large. */
    if (admission->permits.held[XP_PERMIT_MEMORY] != 0) {
        malloc_trim(0);
    }
#endif
    xp_permits_return(&admission->permits, XP_PERMIT_MEMORY);
    return APR_SUCCESS;
}

xp_admission_t *xp_admission_begin(request_rec *r, bool is_quick)
{
    xp_admission_t *admission = apr_palloc(r->pool, sizeof *admission);

    *admission = (xp_admission_t){.allowance = {may_compute, may_wait, may_hold, 0},
                                  .r = r,
                                  .began_ns = xp_clock_now(),
                                  .began_cpu_ns = xp_clock_read(CLOCK_THREAD_CPUTIME_ID)};
    apr_pool_cleanup_register(r->pool, admission, return_memory, apr_pool_cleanup_null);
    xp_allowance_set(&admission->allowance);
    if (!is_quick) {
        take_worker(admission);
    }
    return admission;
}

xp_admission_refusal_t xp_admission_refusal(const xp_admission_t *admission)
{
    return admission->refusal;
}

void xp_admission_end(xp_admission_t *admission)
{
    xp_allowance_set(NULL);
    xp_permits_return(&admission->permits, XP_PERMIT_CPU);
    xp_permits_return(&admission->permits, XP_PERMIT_WORKER);
}

static int clamp(int number, int least, int most)
{
    return number < least ? least : number > most ? most : number;
}

static int divide_shares(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp,
                         server_rec *main_server)
{
    int workers = xp_worker_limit();
    cpu_set_t cpus;
    apr_status_t rv = xp_permits_open();

    (void)pconf;
    (void)plog;
    (void)ptemp;
    /* Two where the server can spare them, so that one slow upload does not stop the dashboard. */
    worker_share = clamp(workers / 4, workers >= 4 ? 2 : 1, MAX_WORKERS);
    cpu_share = sched_getaffinity(0, sizeof cpus, &cpus) == 0
                    ? clamp(CPU_COUNT(&cpus) / 4, 1, MAX_CPUS)
                    : 1;
    if (rv != APR_SUCCESS) {
        ap_log_error(APLOG_MARK, APLOG_ERR, rv, main_server,
                     "cannot count the routes' workers, so only the quick routes will answer");
    }
    return OK;
}

void xp_admission_register_hooks(void)
{
    ap_hook_post_config(divide_shares, NULL, NULL, APR_HOOK_MIDDLE);
}
