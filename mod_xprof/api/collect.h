/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_COLLECT_H
#define XP_MOD_XPROF_API_COLLECT_H

#include "mod_xprof/api/request.h"

/* /api/callgraphs/collect: the order for call graphs of the next requests that match. */

int xp_api_collect_state(xp_api_request_t *request);
int xp_api_collect_start(xp_api_request_t *request);
int xp_api_collect_cancel(xp_api_request_t *request);

#endif
