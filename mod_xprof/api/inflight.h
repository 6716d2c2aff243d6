/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_API_INFLIGHT_H
#define XP_API_INFLIGHT_H

#include "mod_xprof/api/call.h"

int xp_api_inflight(xp_call_t *call);

#endif
