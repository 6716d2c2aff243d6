/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_API_METRICS_H
#define XP_API_METRICS_H

#include "mod_xprof/api/call.h"

/** GET /metrics, in Prometheus's text format. It reads shared memory only. */
int xp_api_metrics(xp_call_t *call);

#endif
