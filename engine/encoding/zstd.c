/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/zstd.h"

#include <zstd.h>

#define QUICK_LEVEL 1

struct xp_zstd_t {
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    int level;
};

struct xp_zstd_dictionary_t {
    ZSTD_CDict *index;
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

    zstd->level = QUICK_LEVEL;
    apr_pool_cleanup_register(pool, zstd, release, apr_pool_cleanup_null);
    return zstd;
}

void xp_zstd_set_level(xp_zstd_t *zstd, int level)
{
    zstd->level = level;
}

static apr_status_t release_dictionary(void *data)
{
    ZSTD_freeCDict(((xp_zstd_dictionary_t *)data)->index);
    return APR_SUCCESS;
}

xp_zstd_dictionary_t *xp_zstd_dictionary_create(apr_pool_t *pool)
{
    xp_zstd_dictionary_t *dictionary = apr_pcalloc(pool, sizeof *dictionary);

    apr_pool_cleanup_register(pool, dictionary, release_dictionary, apr_pool_cleanup_null);
    return dictionary;
}

bool xp_zstd_dictionary_load(xp_zstd_dictionary_t *dictionary, const xp_buffer_t *content)
{
    ZSTD_CDict *index = ZSTD_createCDict(content->data, content->length, QUICK_LEVEL);

    if (index != NULL) {
        ZSTD_freeCDict(dictionary->index);
        dictionary->index = index;
    }
    return index != NULL;
}

void xp_zstd_pack_with(xp_buffer_t *out, xp_zstd_t *zstd, const xp_buffer_t *plain,
                       const xp_zstd_dictionary_t *dictionary)
{
    size_t room = ZSTD_compressBound(plain->length);
    char *packed = xp_buffer_extend(out, room);

    if (zstd->packer == NULL && (zstd->packer = ZSTD_createCCtx()) != NULL) {
        ZSTD_CCtx_setParameter(zstd->packer, ZSTD_c_checksumFlag, 1);
    }
    if (plain->failed || packed == NULL || zstd->packer == NULL) {
        out->failed = true;
        return;
    }
    ZSTD_CCtx_reset(zstd->packer, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(zstd->packer, ZSTD_c_compressionLevel, zstd->level);
    ZSTD_CCtx_refCDict(zstd->packer, dictionary != NULL ? dictionary->index : NULL);

    size_t used = ZSTD_compress2(zstd->packer, packed, room, plain->data, plain->length);
    out->failed = ZSTD_isError(used);
    out->length -= out->failed ? room : room - used;
}

void xp_zstd_pack(xp_buffer_t *out, xp_zstd_t *zstd, const xp_buffer_t *plain)
{
    xp_zstd_pack_with(out, zstd, plain, NULL);
}

xp_wire_t xp_zstd_unpack_with(xp_zstd_t *zstd, xp_wire_t frame, xp_wire_t dictionary,
                              apr_pool_t *pool)
{
    size_t length = (size_t)(frame.end - frame.at);
    /* zstd's codes for an unknown size and for an error are also above the limit. */
    unsigned long long size = ZSTD_getFrameContentSize(frame.at, length);
    xp_wire_t wire = xp_wire_open(NULL, 0);

    if (zstd->unpacker == NULL) {
        zstd->unpacker = ZSTD_createDCtx();
    }
    if (size <= XP_BUFFER_MAX && zstd->unpacker != NULL) {
        void *plain = apr_palloc(pool, size + 1);

        if (ZSTD_decompress_usingDict(zstd->unpacker, plain, size, frame.at, length, dictionary.at,
                                      (size_t)(dictionary.end - dictionary.at)) == size) {
            return xp_wire_open(plain, size);
        }
    }
    wire.damaged = true;
    return wire;
}

xp_wire_t xp_zstd_unpack(xp_zstd_t *zstd, const void *bytes, size_t length, apr_pool_t *pool)
{
    return xp_zstd_unpack_with(zstd, xp_wire_open(bytes, length), xp_wire_open(NULL, 0), pool);
}
