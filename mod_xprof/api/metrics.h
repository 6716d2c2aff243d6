/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_METRICS_H
#define XP_MOD_XPROF_API_METRICS_H

#include "mod_xprof/api/request.h"

/** GET /metrics, in Prometheus's text format. It reads shared memory only. */
int xp_api_metrics(xp_api_request_t *request);

#endif
