/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_CHECKPOINT_H
#define XP_SAMPLER_CHECKPOINT_H

#include "engine/sampler/session.h"

/*
 * A running session's profile, in one file of the state directory, by which the next collector
 * goes on where this one stopped. It is deleted when the session ends.
 */

apr_status_t xp_checkpoint_save(const xp_settings_t *settings, const xp_session_t *session,
                                const xp_profile_t *profile, apr_pool_t *scratch);

/** NULL if there is none of this session, or it is damaged. */
xp_profile_t *xp_checkpoint_load(const xp_settings_t *settings, const xp_session_t *session,
                                 apr_pool_t *pool);

void xp_checkpoint_remove(const xp_settings_t *settings, apr_pool_t *scratch);

#endif
