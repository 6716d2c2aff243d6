/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/zstd.h"

#include <zstd.h>

struct xp_zstd_t {
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
};

static apr_status_t release(void *data)
{
    xp_zstd_t *zstd = data;

    ZSTD_freeCCtx(zstd->packer);
    ZSTD_freeDCtx(zstd->unpacker);
    return APR_SUCCESS;
}

xp_zstd_t *xp_zstd_create(apr_pool_t *pool)
{
    xp_zstd_t *zstd = apr_pcalloc(pool, sizeof *zstd);

    apr_pool_cleanup_register(pool, zstd, release, apr_pool_cleanup_null);
    return zstd;
}

void xp_zstd_pack(xp_buffer_t *out, xp_zstd_t *zstd, const xp_buffer_t *plain)
{
    size_t room = ZSTD_compressBound(plain->length);
    char *packed = xp_buffer_extend(out, room);

    if (zstd->packer == NULL && (zstd->packer = ZSTD_createCCtx()) != NULL) {
        ZSTD_CCtx_setParameter(zstd->packer, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setParameter(zstd->packer, ZSTD_c_compressionLevel, 1);
    }
    if (plain->failed || packed == NULL || zstd->packer == NULL) {
        out->failed = true;
        return;
    }
    size_t used = ZSTD_compress2(zstd->packer, packed, room, plain->data, plain->length);
    out->failed = ZSTD_isError(used);
    out->length -= out->failed ? room : room - used;
}

xp_wire_t xp_zstd_unpack(xp_zstd_t *zstd, const void *bytes, size_t length, apr_pool_t *pool)
{
    /* zstd's codes for an unknown size and for an error are also above the limit. */
    unsigned long long size = ZSTD_getFrameContentSize(bytes, length);
    xp_wire_t wire = xp_wire_open(NULL, 0);

    if (zstd->unpacker == NULL) {
        zstd->unpacker = ZSTD_createDCtx();
    }
    if (size <= XP_BUFFER_MAX && zstd->unpacker != NULL) {
        void *plain = apr_palloc(pool, size + 1);

        if (ZSTD_decompressDCtx(zstd->unpacker, plain, size, bytes, length) == size) {
            return xp_wire_open(plain, size);
        }
    }
    wire.damaged = true;
    return wire;
}
