/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_ZSTD_H
#define XP_ENCODING_ZSTD_H

#include "engine/encoding/wire.h"

/** zstd's working memory, for one thread, freed with the pool. */
typedef struct xp_zstd_t xp_zstd_t;

xp_zstd_t *xp_zstd_create(apr_pool_t *pool);

/** zstd's level of compression, which is 1 unless this is called. */
void xp_zstd_set_level(xp_zstd_t *zstd, int level);

/** Append `plain` as one frame with a checksum. Any failure is left in out->failed. */
void xp_zstd_pack(xp_buffer_t *out, xp_zstd_t *zstd, const xp_buffer_t *plain);

/** Open a frame's content, which is placed in the pool. Damaged if it exceeds XP_BUFFER_MAX. */
xp_wire_t xp_zstd_unpack(xp_zstd_t *zstd, const void *bytes, size_t length, apr_pool_t *pool);

/** Bytes that frames can refer to, indexed for packing. It is freed with the pool. */
typedef struct xp_zstd_dictionary_t xp_zstd_dictionary_t;

xp_zstd_dictionary_t *xp_zstd_dictionary_create(apr_pool_t *pool);

/** Replace its content with a copy of this. @return false, with no change, if memory ran out */
bool xp_zstd_dictionary_load(xp_zstd_dictionary_t *dictionary, const xp_buffer_t *content);

void xp_zstd_pack_with(xp_buffer_t *out, xp_zstd_t *zstd, const xp_buffer_t *plain,
                       const xp_zstd_dictionary_t *dictionary);

/** @param dictionary the content of the one that the frame was packed with */
xp_wire_t xp_zstd_unpack_with(xp_zstd_t *zstd, xp_wire_t frame, xp_wire_t dictionary,
                              apr_pool_t *pool);

#endif
