/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/wire.h"

#include <string.h>

#include <zstd.h>

xp_wire_t xp_wire_open(const void *bytes, size_t length)
{
    const unsigned char *start = bytes != NULL ? bytes : (const void *)"";

    return (xp_wire_t){start, start + length, false};
}

uint64_t xp_wire_number(xp_wire_t *wire, uint64_t most)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && !wire->damaged && wire->at < wire->end; shift += 7) {
        unsigned char byte = *wire->at++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            wire->damaged = number > most;
            return wire->damaged ? 0 : number;
        }
    }
    wire->damaged = true;
    return 0;
}

size_t xp_wire_count(xp_wire_t *wire)
{
    return xp_wire_number(wire, (uint64_t)(wire->end - wire->at));
}

void xp_wire_put_signed(xp_buffer_t *out, int64_t number)
{
    uint64_t doubled = (uint64_t)number << 1;

    xp_buffer_varint(out, number < 0 ? ~doubled : doubled);
}

int64_t xp_wire_signed(xp_wire_t *wire)
{
    uint64_t folded = xp_wire_number(wire, UINT64_MAX);

    return (int64_t)(folded & 1 ? ~(folded >> 1) : folded >> 1);
}

void xp_wire_put_text(xp_buffer_t *out, const char *text)
{
    xp_buffer_append(out, text, strlen(text) + 1);
}

const char *xp_wire_text(xp_wire_t *wire)
{
    const char *text = (const char *)wire->at;
    const unsigned char *nul = memchr(wire->at, '\0', (size_t)(wire->end - wire->at));

    if (wire->damaged || nul == NULL) {
        wire->damaged = true;
        return "";
    }
    wire->at = nul + 1;
    return text;
}

void xp_wire_bytes(void *bytes, xp_wire_t *wire, size_t length)
{
    wire->damaged |= length > (size_t)(wire->end - wire->at);
    if (wire->damaged) {
        memset(bytes, 0, length);
    } else {
        memcpy(bytes, wire->at, length);
        wire->at += length;
    }
}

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
