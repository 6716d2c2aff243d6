/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_CATALOG_H
#define XP_MOD_XPROF_API_CATALOG_H

#include "mod_xprof/api/request.h"

/* The routes that help to write a query. */

int xp_api_funs(xp_api_request_t *request);
int xp_api_get_callees(xp_api_request_t *request);

#endif
