/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_ACCESS_H
#define XP_MOD_XPROF_ACCESS_H

#include "mod_xprof/module.h"

/** Whether a browser says that a page of another site made the request. */
bool xp_access_is_from_another_site(request_rec *r);

/* Each returns NULL, or the reason for a 403 and its remedy. httpd's own checks have passed. */

/** For every request to our handler. */
const char *xp_access_refusal(request_rec *r);

/** For routes that change state on GET, which any page could otherwise make a browser send. */
const char *xp_access_change_refusal(request_rec *r);

#endif
