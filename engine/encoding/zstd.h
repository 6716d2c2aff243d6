/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_ZSTD_H
#define XP_ENCODING_ZSTD_H

#include "engine/encoding/wire.h"

/** zstd's working memory, for one thread, freed with the pool. */
typedef struct xp_zstd_t xp_zstd_t;

xp_zstd_t *xp_zstd_create(apr_pool_t *pool);

/** Append `plain` as one frame with a checksum. Any failure is left in out->failed. */
void xp_zstd_pack(xp_buffer_t *out, xp_zstd_t *zstd, const xp_buffer_t *plain);

/** Open a frame's content, which is placed in the pool. Damaged if it exceeds XP_BUFFER_MAX. */
xp_wire_t xp_zstd_unpack(xp_zstd_t *zstd, const void *bytes, size_t length, apr_pool_t *pool);

#endif
