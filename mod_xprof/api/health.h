/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_HEALTH_H
#define XP_MOD_XPROF_API_HEALTH_H

#include "mod_xprof/api/request.h"

int xp_api_health(xp_api_request_t *request);

#endif
