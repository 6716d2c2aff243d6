/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_ARCHIVE_H
#define XP_PROFILE_ARCHIVE_H

#include "engine/base/buffer.h"
#include "engine/profile/profile.h"

/** Append a profile in its stored form, which is versioned, compressed and checksummed. */
void xp_profile_pack(xp_buffer_t *out, const xp_profile_t *profile, apr_pool_t *scratch);

/**
 * Read that form, from any bytes. The profile can be added to, and its frames and nodes have the
 * ids that they had.
 * @return APR_EINVAL if the bytes are damaged; APR_ENOTIMPL if a later release wrote them
 */
apr_status_t xp_profile_unpack(xp_profile_t **profile, const void *bytes, size_t length,
                               apr_pool_t *pool);

/** The same for the content of an archive, once it is decompressed. Fuzzing starts here. */
apr_status_t xp_profile_decode(xp_profile_t **profile, const void *bytes, size_t length,
                               apr_pool_t *pool);

#endif
