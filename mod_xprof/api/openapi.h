/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_OPENAPI_H
#define XP_MOD_XPROF_API_OPENAPI_H

#include "mod_xprof/api/request.h"

/** GET /api/openapi.yaml */
int xp_api_openapi(xp_api_request_t *request);

#endif
