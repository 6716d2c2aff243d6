/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_WATCH_ROUTES_H
#define XP_MOD_XPROF_API_WATCH_ROUTES_H

#include "mod_xprof/api/request.h"

int xp_api_deploys(xp_api_request_t *request);
int xp_api_deploy_add(xp_api_request_t *request);
int xp_api_deploy(xp_api_request_t *request);

int xp_api_incidents(xp_api_request_t *request);
int xp_api_incident(xp_api_request_t *request);
int xp_api_incident_flamegraph(xp_api_request_t *request);

/** POST mutes, and DELETE takes that back. */
int xp_api_incident_mute(xp_api_request_t *request);

int xp_api_alerts(xp_api_request_t *request);
int xp_api_alerts_test(xp_api_request_t *request);

#endif
