/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/routes.h"

#include "mod_xprof/api/favourites.h"
#include "mod_xprof/api/health.h"
#include "mod_xprof/api/prof.h"

const xp_route_t xp_routes[] = {
    {"/api/health", XP_GET, xp_api_health},

    {"/api/fav_enabled", XP_GET | XP_POST, xp_api_fav_enabled},
    {"/api/fav_get_all", XP_GET | XP_POST, xp_api_fav_get_all},
    {"/api/fav_add", XP_GET | XP_POST | XP_FORM | XP_CHANGES, xp_api_fav_add},
    {"/api/fav_remove", XP_GET | XP_POST | XP_FORM | XP_CHANGES, xp_api_fav_remove},

    {"/prof", XP_GET | XP_CHANGES, xp_api_prof},
    {"/prof/events", XP_GET, xp_api_prof_events},
    {"/prof/results", XP_GET, xp_api_prof_results},
    {"/prof/results/:file", XP_GET, xp_api_prof_result},

    {NULL, 0, NULL},
};
