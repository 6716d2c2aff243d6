/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/hook_monitors.h"

#include <pthread.h>

#include <apr_strings.h>
#include <http_protocol.h>
#include <http_request.h>

#include "engine/base/hot.h"
#include "engine/monitor/watch.h"
#include "mod_xprof/hook_table.h"
#include "mod_xprof/request.h"
#include "mod_xprof/request_value.h"
#include "mod_xprof/server.h"
#include "mod_xprof/tracing.h"

#define KINDS (1U << XP_TARGET_HOOK | 1U << XP_TARGET_REQUEST)
#define MAX_SITES 256

/**
 * A hook function that is or was behind a trampoline. The entry stays, as a thread may be inside.
 */
typedef struct {
    const xp_hook_entry_t *entry;
    xp_hook_function_t *original;
    xp_watch_t *watch; /* Borrowed from the set; NULL while unwatched. */
} site_t;

/** A timed call that is counted when its request ends, since only then is it known in full. */
typedef struct xp_request_monitors_t {
    struct xp_request_monitors_t *next;
    xp_watch_t *watch;
    xp_timed_call_t call;
    uint64_t end_ns; /* 0 for the whole request. */
    int status;
    const request_rec *request;
    const xp_hook_entry_t *entry; /* The last hook function that was added to this call. */
} deferred_t;

/* The mutex is this process's own, and is held only to copy a pointer or to follow a change. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static xp_monitor_table_t *table XP_HOT_DATA;
static const apr_array_header_t *entries;
static xp_watch_set_t set;
static _Atomic uint64_t followed_generation XP_HOT_DATA;
static xp_watch_t *_Atomic request_watch XP_HOT_DATA;
static site_t sites[MAX_SITES];
static int site_count;

static xp_watch_t *hold(xp_watch_t *const *place)
{
    pthread_mutex_lock(&mutex);
    xp_watch_t *watch = *place ? xp_watch_hold(*place) : NULL;
    pthread_mutex_unlock(&mutex);
    return watch;
}

/** Takes over the reference to the watch. */
static bool begin(deferred_t *timed, xp_watch_t *watch, request_rec *r)
{
    xp_invocation_t entry;

    *timed = (deferred_t){.watch = watch};
    xp_request_invocation_enter(&entry, r);
    if (watch && !xp_request_is_ours(r) && xp_watch_begin(&timed->call, watch, &entry)) {
        return true;
    }
    xp_watch_release(watch);
    return false;
}

static void finish(deferred_t *timed, request_rec *r)
{
    xp_invocation_t exit;

    if (xp_request_is_ours(r)) {
        xp_watch_abandon(&timed->call);
    } else {
        xp_request_invocation_leave(&exit, r, timed->status);
        xp_watch_end(&timed->call, timed->watch, timed->end_ns, &exit, xp_request_trace_id(r));
    }
    xp_watch_release(timed->watch);
    timed->watch = NULL;
}

/** For a request that is destroyed without being logged. */
static apr_status_t abandon(void *data)
{
    deferred_t *timed = data;

    xp_watch_abandon(&timed->call);
    xp_watch_release(timed->watch);
    return APR_SUCCESS;
}

static void defer(const deferred_t *timed, request_rec *r)
{
    xp_request_state_t *state = xp_request_state(r);
    apr_pool_t *pool = xp_request_first(r)->pool;
    deferred_t *kept = apr_pmemdup(pool, timed, sizeof *timed);

    kept->next = state->monitors;
    state->monitors = kept;
    apr_pool_cleanup_register(pool, kept, abandon, apr_pool_cleanup_null);
}

static bool is_same_hook(const xp_hook_entry_t *a, const xp_hook_entry_t *b)
{
    return a->name.hook == b->name.hook && strcmp(a->name.module, b->name.module) == 0;
}

/** A module's functions on one hook make one call. @return the one that this function continues */
static deferred_t *call_under_way(const xp_hook_entry_t *entry, request_rec *r)
{
    for (deferred_t *timed = xp_request_state(r)->monitors; timed; timed = timed->next) {
        if (timed->entry && is_same_hook(timed->entry, entry)) {
            return timed->request == r && timed->entry < entry ? timed : NULL;
        }
    }
    return NULL;
}

static int continue_call(deferred_t *timed, const site_t *site, request_rec *r, int argument)
{
    uint64_t start_ns = xp_clock_now();
    int status = site->original(r, argument);

    timed->end_ns += xp_clock_now() - start_ns;
    timed->status = site->entry->has_result ? status : OK;
    timed->entry = site->entry;
    return status;
}

static __attribute__((noinline)) int run_site(site_t *site, request_rec *r, int argument)
{
    deferred_t *earlier = site->entry->has_siblings ? call_under_way(site->entry, r) : NULL;
    deferred_t timed;

    if (earlier) {
        return continue_call(earlier, site, r, argument);
    }
    if (!begin(&timed, hold(&site->watch), r)) {
        return site->original(r, argument);
    }
    int status = site->original(r, argument);
    timed.end_ns = xp_clock_now();
    timed.status = site->entry->has_result ? status : OK;
    timed.request = r;
    timed.entry = site->entry;
    if (site->entry->has_siblings || (site->entry->is_early && ap_is_initial_req(r))) {
        defer(&timed, r);
    } else {
        finish(&timed, r);
    }
    return status;
}

/* A hook's function gets no context, so each site needs a function of its own. */
// clang-format off
#define SIXTEEN(X, high) \
    X(high, 0) X(high, 1) X(high, 2) X(high, 3) X(high, 4) X(high, 5) X(high, 6) X(high, 7) \
    X(high, 8) X(high, 9) X(high, a) X(high, b) X(high, c) X(high, d) X(high, e) X(high, f)
#define EACH_SITE(X) \
    SIXTEEN(X, 0) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3) \
    SIXTEEN(X, 4) SIXTEEN(X, 5) SIXTEEN(X, 6) SIXTEEN(X, 7) \
    SIXTEEN(X, 8) SIXTEEN(X, 9) SIXTEEN(X, a) SIXTEEN(X, b) \
    SIXTEEN(X, c) SIXTEEN(X, d) SIXTEEN(X, e) SIXTEEN(X, f)
#define DEFINE_TRAMPOLINE(high, low) \
    static int trampoline_##high##low(request_rec *r, int argument) \
    { \
        return run_site(&sites[0x##high##low], r, argument); \
    }
#define NAME_TRAMPOLINE(high, low) trampoline_##high##low,

EACH_SITE(DEFINE_TRAMPOLINE)
static xp_hook_function_t *const trampolines[MAX_SITES] = {EACH_SITE(NAME_TRAMPOLINE)};
// clang-format on

static site_t *site_for(const xp_hook_entry_t *entry)
{
    for (int i = 0; i < site_count; i++) {
        if (sites[i].entry == entry) {
            return &sites[i];
        }
    }
    if (site_count == MAX_SITES) {
        return NULL;
    }
    sites[site_count] = (site_t){entry, *entry->function, NULL};
    return &sites[site_count++];
}

static void attach(xp_watch_t *watch)
{
    const xp_mfa_t *mfa = &watch->query->mfa;
    bool is_attached = false;

    for (int i = 0; i < entries->nelts; i++) {
        const xp_hook_entry_t *entry = &APR_ARRAY_IDX(entries, i, xp_hook_entry_t);
        bool is_named = strcmp(entry->name.hook, mfa->fun) == 0 &&
                        strcmp(entry->name.module, xp_mfa_module(mfa)) == 0;
        site_t *site = is_named ? site_for(entry) : NULL;

        if (site) {
            site->watch = watch;
            is_attached = true;
        }
    }
    xp_watch_report(watch, is_attached ? XP_MONITOR_ACTIVE : XP_MONITOR_UNTIMED,
                    is_attached ? "" : "That module is no longer loaded.");
}

static __attribute__((noinline)) void follow_table(void)
{
    xp_watch_t *whole_request = NULL;

    xp_watch_set_update(&set, table, KINDS);
    for (int i = 0; i < site_count; i++) {
        sites[i].watch = NULL;
    }
    for (int i = 0; i < XP_MAX_MONITORS; i++) {
        if (set.watches[i] && set.watches[i]->query->mfa.kind == XP_TARGET_REQUEST) {
            whole_request = set.watches[i];
        } else if (set.watches[i]) {
            attach(set.watches[i]);
        }
    }
    for (int i = 0; i < site_count; i++) {
        __atomic_store_n(sites[i].entry->function,
                         sites[i].watch ? trampolines[i] : sites[i].original, __ATOMIC_RELEASE);
    }
    request_watch = whole_request;
    followed_generation = set.generation;
}

static void keep_up(void)
{
    if (table && table->generation != followed_generation) {
        pthread_mutex_lock(&mutex);
        follow_table();
        pthread_mutex_unlock(&mutex);
    }
}

static XP_HOT int begin_request(request_rec *r)
{
    deferred_t timed;

    keep_up();
    if (request_watch && ap_is_initial_req(r) &&
        begin(&timed, hold((xp_watch_t *const *)&request_watch), r)) {
        defer(&timed, r);
    }
    return DECLINED;
}

static XP_HOT int end_request(request_rec *r)
{
    xp_request_state_t *state = xp_request_state(r);

    for (deferred_t *timed = state->monitors; timed; timed = timed->next) {
        if (timed->end_ns == 0) {
            timed->end_ns = xp_clock_now();
            timed->status = xp_request_final(r)->status;
        }
        finish(timed, r);
    }
    state->monitors = NULL;
    return DECLINED;
}

static void enter_child(apr_pool_t *pchild, server_rec *server)
{
    (void)server;
    if (xp_server()) {
        entries = xp_hook_entries(pchild);
        table = xp_monitor_table(xp_server()->segment);
    }
}

void xp_hook_monitors_register_hooks(void)
{
    ap_hook_child_init(enter_child, NULL, NULL, APR_HOOK_MIDDLE);
    /* Run before every other hook, so that the request which notices a new monitor is timed too. */
    ap_hook_post_read_request(begin_request, NULL, NULL, APR_HOOK_REALLY_FIRST - 1);
    ap_hook_log_transaction(end_request, NULL, NULL, APR_HOOK_REALLY_LAST + 1);
}
