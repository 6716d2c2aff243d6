/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_DASHBOARD_H
#define XP_MOD_XPROF_API_DASHBOARD_H

#include "mod_xprof/api/request.h"

/* The dashboard's own files. They are served even while the profiler is off, to say so. */

/** @param path what follows the prefix */
bool xp_dashboard_has_path(const char *path);

int xp_dashboard_serve(xp_api_request_t *request, const char *path);

#endif
