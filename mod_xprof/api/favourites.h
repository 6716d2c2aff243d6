/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_FAVOURITES_H
#define XP_MOD_XPROF_API_FAVOURITES_H

#include "mod_xprof/api/request.h"

int xp_api_fav_enabled(xp_api_request_t *request);
int xp_api_fav_get_all(xp_api_request_t *request);
int xp_api_fav_add(xp_api_request_t *request);
int xp_api_fav_remove(xp_api_request_t *request);

#endif
