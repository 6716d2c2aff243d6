/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/workers.h"

#include "mod_xprof/server.h"

#include <ap_mpm.h>
#include <mpm_common.h>
#include <scoreboard.h>

static int ask_mpm(int query)
{
    int answer = 1;

    (void)ap_mpm_query(query, &answer);
    return answer > 1 ? answer : 1;
}

int xp_worker_limit(void)
{
    return ask_mpm(AP_MPMQ_MAX_DAEMONS) * ask_mpm(AP_MPMQ_MAX_THREADS);
}

static int publish_limit(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp,
                         server_rec *main_server)
{
    (void)pconf;
    (void)plog;
    (void)ptemp;
    (void)main_server;
    if (xp_server()) {
        xp_server()->segment->workers.limit = (uint32_t)xp_worker_limit();
    }
    return OK;
}

/* httpd runs this every ten seconds. */
static int count_workers(apr_pool_t *pool, server_rec *main_server)
{
    int children = ask_mpm(AP_MPMQ_HARD_LIMIT_DAEMONS);
    int threads = ask_mpm(AP_MPMQ_HARD_LIMIT_THREADS);
    uint32_t serving = 0;
    uint32_t idle = 0;

    (void)pool;
    (void)main_server;
    if (!xp_server() || !ap_exists_scoreboard_image()) {
        return DECLINED;
    }
    for (int child = 0; child < children; child++) {
        for (int thread = 0; thread < threads; thread++) {
            int status = ap_get_scoreboard_worker_from_indexes(child, thread)->status;

            serving += status == SERVER_BUSY_WRITE || status == SERVER_BUSY_LOG ||
                       status == SERVER_BUSY_DNS;
            idle += status == SERVER_BUSY_READ || status == SERVER_BUSY_KEEPALIVE ||
                    status == SERVER_CLOSING;
        }
    }
    xp_segment_t *segment = xp_server()->segment;

    segment->workers.limit = (uint32_t)xp_worker_limit();
    segment->workers.busy = serving + idle;
    segment->workers.idle = idle;
    segment->workers.counted_ns = xp_clock_now();
    return DECLINED;
}

void xp_workers_register_hooks(void)
{
    ap_hook_post_config(publish_limit, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_monitor(count_workers, NULL, NULL, APR_HOOK_MIDDLE);
}
