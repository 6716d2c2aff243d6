/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/routes.h"

#include "mod_xprof/api/health.h"

const xp_route_t xp_routes[] = {
    {"/api/health", XP_GET, xp_api_health},

    {NULL, 0, NULL},
};
