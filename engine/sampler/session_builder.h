/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SESSION_BUILDER_H
#define XP_SAMPLER_SESSION_BUILDER_H

#include "engine/sampler/region.h"

/** One session's records, as they become a profile. For the collector's work thread. */
typedef struct xp_session_builder_t xp_session_builder_t;

/**
 * @param earlier  what a former collector had assembled of this session, or NULL
 * @param libraries  must outlive the pool
 */
xp_session_builder_t *xp_session_builder_create(const xp_session_t *session, xp_profile_t *earlier,
                                                xp_library_table_t *libraries, apr_pool_t *pool);

/** Add a record of any bytes, aligned to 8. One that is damaged or another session's is ignored. */
void xp_session_builder_add(xp_session_builder_t *builder, const void *record, size_t length);

xp_profile_t *xp_session_builder_profile(const xp_session_builder_t *builder);

#endif
