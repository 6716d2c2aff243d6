/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_REPORT_ROUTES_H
#define XP_MOD_XPROF_API_REPORT_ROUTES_H

#include "mod_xprof/api/request.h"

/* Pages of Markdown that can go to a stranger: they hold no request values and no addresses. */

int xp_api_trace_report(xp_api_request_t *request);
int xp_api_finding_report(xp_api_request_t *request);
int xp_api_deploy_report(xp_api_request_t *request);
int xp_api_incident_report(xp_api_request_t *request);

#endif
