/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_API_HEALTH_H
#define XP_API_HEALTH_H

#include "mod_xprof/api/call.h"

int xp_api_health(xp_call_t *call);

#endif
