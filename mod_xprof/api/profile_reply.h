/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_API_PROFILE_REPLY_H
#define XP_API_PROFILE_REPLY_H

#include "engine/profile/output.h"
#include "mod_xprof/api/call.h"

/**
 * Reply with a profile as the parameters output (html unless given), reverse, simple, jstackdepth,
 * width, height, minwidth and download ask, or with a 400 that names the bad one.
 * @param name of the downloaded file, without its extension: letters, digits and hyphens
 * @return what the handler returns
 */
int xp_reply_profile(xp_call_t *call, const xp_profile_t *profile, const char *name);

/**
 * Read those parameters over the values already in `options`. A handler whose profile is costly
 * to build can call this first, to refuse early.
 * @return NULL, or a message for a 400
 */
const char *xp_call_output_options(xp_output_options_t *options, xp_call_t *call);

#endif
