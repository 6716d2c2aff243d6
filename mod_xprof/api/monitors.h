/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MONITORS_H
#define XP_MOD_XPROF_API_MONITORS_H

#include "mod_xprof/api/request.h"

#include "engine/monitor/table.h"
#include "mod_xprof/api/mfa.h"

int xp_api_monitor_start(xp_call_t *call);
int xp_api_monitor_stop(xp_call_t *call);
int xp_api_monitor_list(xp_call_t *call);
int xp_api_tracing_set(xp_call_t *call);
int xp_api_tracing_status(xp_call_t *call);
int xp_api_mode(xp_call_t *call);

int xp_api_monitor_data(xp_call_t *call);

int xp_api_capture_start(xp_call_t *call);
int xp_api_capture_stop(xp_call_t *call);
int xp_api_capture_data(xp_call_t *call);

static inline xp_monitor_table_t *xp_call_monitors(const xp_call_t *call)
{
    return xp_monitor_table(call->server->segment);
}

#endif
