/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/unwrap.h"

#define ZLIB_CONST
#include <zlib.h>

#include "engine/base/buffer.h"
#include "engine/callgraph/unicode.h"

#define INFLATE_STEP ((size_t)256 << 10)
#define EITHER_HEADER 32

static bool starts_with(xp_bytes_t bytes, const char *prefix)
{
    return bytes.length >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

static bool is_gzip(xp_bytes_t bytes)
{
    return starts_with(bytes, "\x1F\x8B");
}

static bool is_zlib(xp_bytes_t bytes)
{
    const unsigned char *head = bytes.data;

    return bytes.length >= 2 && (head[0] & 0x8F) == Z_DEFLATED && !(head[1] & 0x20) &&
           (head[0] << 8 | head[1]) % 31 == 0;
}

static bool is_padding(const unsigned char *bytes, size_t length)
{
    while (length > 0 && (bytes[length - 1] == '\0' || strchr(" \t\r\n", bytes[length - 1]))) {
        length--;
    }
    return length == 0;
}

static xp_unwrapped_t failure(xp_tokenize_status_t status, size_t offset, const char *cause)
{
    return (xp_unwrapped_t){.status = status, .offset = offset, .cause = cause};
}

/** @return zlib's last result, or Z_MEM_ERROR when the buffer is full */
static int inflate_members(xp_buffer_t *out, z_stream *stream)
{
    int result = Z_OK;

    while (result == Z_OK) {
        char *room = xp_buffer_extend(out, INFLATE_STEP);

        if (!room) {
            return Z_MEM_ERROR;
        }
        stream->next_out = (Bytef *)room;
        stream->avail_out = INFLATE_STEP;
        result = inflate(stream, Z_NO_FLUSH);
        out->length -= stream->avail_out;
        if (result == Z_STREAM_END && is_gzip((xp_bytes_t){stream->next_in, stream->avail_in})) {
            result = inflateReset(stream);
        }
    }
    return result;
}

static xp_unwrapped_t decompress(xp_bytes_t file, size_t limit, apr_pool_t *pool)
{
    z_stream stream = {.next_in = file.data, .avail_in = (uInt)file.length};
    xp_buffer_t *out = xp_buffer_create(pool);
    int result = inflateInit2(&stream, MAX_WBITS + EITHER_HEADER);

    out->limit = limit + INFLATE_STEP;
    if (result == Z_OK) {
        result = inflate_members(out, &stream);
        inflateEnd(&stream);
    }
    size_t offset = file.length - stream.avail_in;
    if (result == Z_MEM_ERROR || out->length > limit) {
        return failure(XP_TOKENIZE_OVER_LIMIT, offset, NULL);
    }
    if (result == Z_BUF_ERROR) {
        return failure(XP_TOKENIZE_CUT_SHORT, offset, "the compressed file is cut short");
    }
    if (result != Z_STREAM_END || !is_padding(stream.next_in, stream.avail_in)) {
        return failure(XP_TOKENIZE_MALFORMED, offset, "the compressed data is damaged");
    }
    return (xp_unwrapped_t){.text = {out->data, out->length}, .is_transformed = true};
}

static int32_t unit_at(xp_bytes_t text, size_t at, bool big_endian)
{
    const unsigned char *bytes = text.data;

    return at + 2 > text.length ? -1 : bytes[at + !big_endian] << 8 | bytes[at + big_endian];
}

/** Windows PowerShell's `>` writes UTF-16. */
static xp_unwrapped_t from_utf16(xp_bytes_t text, bool big_endian, apr_pool_t *pool)
{
    char *converted = apr_palloc(pool, text.length / 2 * 3);
    char *out = converted;

    for (size_t at = 2; at + 2 <= text.length;) {
        int32_t unit = unit_at(text, at, big_endian);

        at += 2 * (size_t)xp_utf16_put(&out, unit, unit_at(text, at + 2, big_endian));
    }
    return (xp_unwrapped_t){.text = {converted, (size_t)(out - converted)}, .is_transformed = true};
}

xp_unwrapped_t xp_unwrap(xp_bytes_t file, size_t limit, apr_pool_t *pool)
{
    xp_unwrapped_t result = {.text = file};

    if (file.length > limit) {
        return failure(XP_TOKENIZE_OVER_LIMIT, limit, NULL);
    }
    if (is_gzip(file) || is_zlib(file)) {
        result = decompress(file, limit, pool);
    }
    if (starts_with(result.text, "\xFF\xFE") || starts_with(result.text, "\xFE\xFF")) {
        return from_utf16(result.text, starts_with(result.text, "\xFE"), pool);
    }
    return result;
}
