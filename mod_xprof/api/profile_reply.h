/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_PROFILE_REPLY_H
#define XP_MOD_XPROF_API_PROFILE_REPLY_H

#include "engine/profile/output.h"
#include "mod_xprof/api/request.h"

/**
 * Reply with a profile as the parameters output (html unless given), reverse, simple, jstackdepth,
 * total, width, height, minwidth and download ask, or with a 400 that names the bad one.
 * @param name of the downloaded file, without its extension: letters, digits and hyphens
 * @return what the handler returns
 */
int xp_reply_profile(xp_api_request_t *request, const xp_profile_t *profile, const char *name);

/**
 * Read those parameters over the values already in `options`. A handler whose profile is costly
 * to build can call this first, to refuse early.
 * @return NULL, or a message for a 400
 */
const char *xp_api_output_options(xp_output_options_t *options, xp_api_request_t *request);

/** Reply with options that the handler has already read. */
int xp_reply_profile_as(xp_api_request_t *request, const xp_profile_t *profile,
                        const xp_output_options_t *options, const char *name);

/**
 * Read a whole number from `least` to `most`, unless the parameter is absent or empty. Unlike
 * xp_api_integer it sends nothing, since /prof's errors are plain text.
 * @return NULL, or a message for a 400
 */
const char *xp_api_count(uint64_t *count, const xp_api_request_t *request, const char *name,
                         uint64_t least, uint64_t most);

#endif
