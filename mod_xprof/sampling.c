/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/sampling.h"

#include "mod_xprof/server.h"

#include <stdlib.h>

#include <ap_mpm.h>
#include <http_protocol.h>
#include <http_request.h>
#include <mpm_common.h>

#include "engine/base/hot.h"
#include "engine/sampler/agent.h"
#include "engine/sampler/blocking.h"

/* The symbol by which the probe finds the module under mod_php: XP_SAMPLER_LINK_SYMBOL. */
extern __attribute__((visibility("default"))) const xp_sampler_link_t *const xprof_sampler_link_1;
const xp_sampler_link_t *const xprof_sampler_link_1 = &xp_agent_link;

/* Under mpm_itk, a child serves nothing itself, and forks a process for each connection. */
static bool awaits_itk_user XP_HOT_DATA;

/* A threaded MPM's workers do not exist yet, and its main thread serves nothing. */
static int open_procfs(apr_pool_t *pchild, server_rec *main_server)
{
    int threaded = 0;

    (void)pchild;
    (void)main_server;
    if (xp_server() && ap_mpm_query(AP_MPMQ_IS_THREADED, &threaded) == APR_SUCCESS && !threaded) {
        xp_blocking_open_procfs();
    }
    return DECLINED;
}

static apr_status_t stop_agent(void *unused)
{
    (void)unused;
    xp_agent_stop(true);
    return APR_SUCCESS;
}

static void start_agent(server_rec *server)
{
    int error = xp_server() ? xp_agent_start(xp_server()->segment) : 0;

    if (error) {
        ap_log_error(APLOG_MARK, APLOG_WARNING, error, server,
                     "this child will be missing from /prof results");
    }
}

static void enter_child(apr_pool_t *pchild, server_rec *main_server)
{
    awaits_itk_user = ap_find_linked_module("mpm_itk.c") != NULL;
    if (!awaits_itk_user) {
        start_agent(main_server);
    }
    apr_pool_cleanup_register(pchild, NULL, stop_agent, apr_pool_cleanup_null);
}

static XP_HOT apr_status_t end_work(void *data)
{
    struct xp_thread_t **thread = data;

    xp_agent_end_work(*thread, thread);
    return APR_SUCCESS;
}

/* The request's pool may be destroyed on another thread, so its cleanup remembers this one. */
static XP_HOT int begin_work(request_rec *r)
{
    if (!r->prev && !r->main) {
        struct xp_thread_t **thread = apr_palloc(r->pool, sizeof(struct xp_thread_t *));

        *thread = xp_agent_begin_work(thread);
        apr_pool_cleanup_register(r->pool, thread, end_work, apr_pool_cleanup_null);
    }
    return DECLINED;
}

static void stop_agent_at_exit(void)
{
    xp_agent_stop(true);
}

/*
 * mpm_itk has just taken the site's user. A thread made any earlier would keep the right to change
 * user, which mpm_itk drops in its own thread only. It ends the process without clearing a pool.
 */
static XP_HOT int start_agent_under_itk(request_rec *r)
{
    if (awaits_itk_user) {
        awaits_itk_user = false;
        start_agent(r->server);
        (void)atexit(stop_agent_at_exit);
        begin_work(r);
    }
    return DECLINED;
}

/* The event MPM has taken the connection back, perhaps with a response still to be written. */
static XP_HOT void suspend_work(conn_rec *c, request_rec *r)
{
    (void)c;
    (void)r;
    xp_agent_begin_work(NULL);
}

void xp_sampling_register_hooks(void)
{
    ap_hook_drop_privileges(open_procfs, NULL, NULL, APR_HOOK_REALLY_FIRST);
    /* Before mod_http2 and others make their threads, which inherit the signal mask. */
    ap_hook_child_init(enter_child, NULL, NULL, APR_HOOK_REALLY_FIRST + 1);
    ap_hook_post_read_request(begin_work, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_post_perdir_config(start_agent_under_itk, NULL, NULL, APR_HOOK_REALLY_LAST);
    ap_hook_suspend_connection(suspend_work, NULL, NULL, APR_HOOK_MIDDLE);
}
