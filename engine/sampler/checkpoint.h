/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_CHECKPOINT_H
#define XP_SAMPLER_CHECKPOINT_H

#include "engine/sampler/session.h"

/*
 * A checkpoint is a running session's profile so far, in one file of the state directory. If the
 * collector is replaced, the next one continues from it. It is deleted when the session ends.
 */

apr_status_t xp_checkpoint_save(const xp_settings_t *settings, const xp_session_t *session,
                                const xp_profile_t *profile, apr_pool_t *scratch);

/** NULL if this session has no checkpoint, or the file is damaged. */
xp_profile_t *xp_checkpoint_load(const xp_settings_t *settings, const xp_session_t *session,
                                 apr_pool_t *pool);

void xp_checkpoint_remove(const xp_settings_t *settings, apr_pool_t *scratch);

#endif
