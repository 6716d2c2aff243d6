/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/unwrap.h"

#include <errno.h>
#include <iconv.h>

#define ZLIB_CONST
#include <zlib.h>

#include "engine/base/buffer.h"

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

typedef struct xp_inflater_t {
    z_stream stream;
    size_t file_length;
    xp_buffer_t *out;
} inflater_t;

static apr_status_t end_inflating(void *inflater)
{
    inflateEnd(&((inflater_t *)inflater)->stream);
    return APR_SUCCESS;
}

static inflater_t *begin_inflating(xp_bytes_t file, size_t limit, apr_pool_t *pool)
{
    inflater_t *inflater = apr_palloc(pool, sizeof *inflater);

    *inflater = (inflater_t){
        {.next_in = file.data, .avail_in = (uInt)file.length}, file.length, xp_buffer_create(pool)};
    inflater->out->limit = limit + INFLATE_STEP;
    inflater->out->failed = inflateInit2(&inflater->stream, MAX_WBITS + EITHER_HEADER) != Z_OK;
    apr_pool_cleanup_register(pool, inflater, end_inflating, apr_pool_cleanup_null);
    return inflater;
}

/** @return zlib's result, or Z_MEM_ERROR when the buffer is full */
static int inflate_step(inflater_t *inflater)
{
    z_stream *stream = &inflater->stream;

    stream->next_out = (Bytef *)xp_buffer_extend(inflater->out, INFLATE_STEP);
    stream->avail_out = INFLATE_STEP;
    if (!stream->next_out) {
        return Z_MEM_ERROR;
    }
    int result = inflate(stream, Z_NO_FLUSH);
    inflater->out->length -= stream->avail_out;
    if (result == Z_STREAM_END && is_gzip((xp_bytes_t){stream->next_in, stream->avail_in})) {
        return inflateReset(stream);
    }
    return result;
}

static void judge_end(xp_unwrapped_t *content, int result)
{
    const z_stream *stream = &content->inflater->stream;

    content->offset = content->inflater->file_length - stream->avail_in;
    content->inflater = NULL;
    if (result == Z_MEM_ERROR || content->text.length > content->limit) {
        content->status = XP_TOKENIZE_OVER_LIMIT;
    } else if (result == Z_BUF_ERROR) {
        content->status = XP_TOKENIZE_CUT_SHORT;
        content->cause = "the compressed file is cut short";
    } else if (result != Z_STREAM_END || !is_padding(stream->next_in, stream->avail_in)) {
        content->status = XP_TOKENIZE_MALFORMED;
        content->cause = "the compressed data is damaged";
    }
}

bool xp_unwrap_more(xp_unwrapped_t *content, size_t length)
{
    while (content->inflater && content->text.length < length) {
        const xp_buffer_t *out = content->inflater->out;
        int result = inflate_step(content->inflater);

        content->text = (xp_bytes_t){out->data ? out->data : "", out->length};
        if (result != Z_OK) {
            judge_end(content, result);
        }
    }
    return content->status == XP_TOKENIZE_OK;
}

/** Windows PowerShell's `>` writes UTF-16. The byte order mark tells iconv which kind it is. */
static xp_unwrapped_t from_utf16(xp_bytes_t text, bool was_compressed, apr_pool_t *pool)
{
    xp_unwrapped_t refusal = {.text = {"", 0}, .status = XP_TOKENIZE_MALFORMED};
    size_t room = text.length / 2 * 3;
    xp_buffer_t *buffer = xp_buffer_create(pool);

    buffer->limit = room;
    char *converted = xp_buffer_extend(buffer, room);
    if (!converted) {
        return (xp_unwrapped_t){.text = {"", 0}, .status = XP_TOKENIZE_OVER_LIMIT};
    }
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        refusal.cause = "this system's iconv cannot read UTF-16; save the file as UTF-8";
        return refusal;
    }
    char *in = (char *)text.data;
    size_t left = text.length;
    char *out = converted;

    /* Half a character at the end is no error here. The tokenizer finds a file that is cut. */
    bool is_valid = iconv(converter, &in, &left, &out, &room) != (size_t)-1 || errno == EINVAL;
    iconv_close(converter);
    if (!is_valid) {
        refusal.offset = was_compressed ? 0 : text.length - left;
        refusal.cause = "the text is not valid UTF-16";
        return refusal;
    }
    return (xp_unwrapped_t){.text = {converted, (size_t)(out - converted)}, .is_transformed = true};
}

xp_unwrapped_t xp_unwrap(xp_bytes_t file, size_t limit, apr_pool_t *pool)
{
    xp_unwrapped_t content = {.text = file, .limit = limit};

    if (file.length > limit) {
        return (xp_unwrapped_t){.text = {"", 0}, .status = XP_TOKENIZE_OVER_LIMIT, .offset = limit};
    }
    if (is_gzip(file) || is_zlib(file)) {
        content.text = (xp_bytes_t){"", 0};
        content.is_transformed = true;
        content.inflater = begin_inflating(file, limit, pool);
        xp_unwrap_more(&content, 2);
    }
    if ((starts_with(content.text, "\xFE\xFF") || starts_with(content.text, "\xFF\xFE")) &&
        xp_unwrap_more(&content, SIZE_MAX)) {
        return from_utf16(content.text, content.is_transformed, pool);
    }
    return content;
}
