/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/traffic.h"

#include "engine/base/hot.h"
#include "mod_xprof/request.h"
#include "mod_xprof/server.h"

#include <http_protocol.h>

/* The duration and status are those of the access log's %D and %>s. */
static XP_HOT int count_request(request_rec *r)
{
    const xp_server_t *server = xp_server();

    if (server == NULL || xp_request_is_ours(r)) {
        return DECLINED;
    }
    apr_interval_time_t elapsed = xp_request_duration_us(r);
    xp_traffic_record(&server->segment->traffic, xp_request_final(r)->status,
                      elapsed > 0 && r->request_time > 0 ? (uint64_t)elapsed : 0);
    return DECLINED;
}

void xp_traffic_register_hooks(void)
{
    ap_hook_log_transaction(count_request, NULL, NULL, APR_HOOK_FIRST);
}
