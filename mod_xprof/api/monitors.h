/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MONITORS_H
#define XP_MOD_XPROF_API_MONITORS_H

#include "mod_xprof/api/request.h"

#include "engine/monitor/table.h"
#include "mod_xprof/api/mfa.h"

int xp_api_monitor_start(xp_api_request_t *request);
int xp_api_monitor_stop(xp_api_request_t *request);
int xp_api_monitor_list(xp_api_request_t *request);
int xp_api_tracing_set(xp_api_request_t *request);
int xp_api_tracing_status(xp_api_request_t *request);
int xp_api_mode(xp_api_request_t *request);

int xp_api_monitor_data(xp_api_request_t *request);

int xp_api_capture_start(xp_api_request_t *request);
int xp_api_capture_stop(xp_api_request_t *request);
int xp_api_capture_data(xp_api_request_t *request);

static inline xp_monitor_table_t *xp_api_monitors(const xp_api_request_t *request)
{
    return xp_monitor_table(request->server->segment);
}

#endif
