/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "engine/base/allowance.h"
#include "engine/base/varint.h"

/* Spare capacity counts against the thread's allowance, so a large buffer grows in small steps. */
#define LARGE_BYTES ((size_t)8 << 20)

static apr_status_t release(void *buffer)
{
    xp_allowance_free(((xp_buffer_t *)buffer)->data);
    return APR_SUCCESS;
}

xp_buffer_t *xp_buffer_create(apr_pool_t *pool)
{
    xp_buffer_t *buffer = apr_pcalloc(pool, sizeof *buffer);

    buffer->limit = XP_BUFFER_MAX;
    apr_pool_cleanup_register(pool, buffer, release, apr_pool_cleanup_null);
    return buffer;
}

/* Uses realloc(). A pool would keep every outgrown copy, and httpd aborts when a pool runs out. */
static bool grow(xp_buffer_t *buffer, size_t needed)
{
    size_t capacity = buffer->capacity > 0 ? buffer->capacity : 1024;

    while (capacity < needed) {
        capacity += capacity < LARGE_BYTES ? capacity : capacity / 8;
    }
    char *data = xp_allowance_realloc(buffer->data, capacity);
    if (data == NULL) {
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

char *xp_buffer_extend(xp_buffer_t *buffer, size_t length)
{
    if (buffer->failed || length > buffer->limit - buffer->length ||
        (buffer->length + length >= buffer->capacity &&
         !grow(buffer, buffer->length + length + 1))) {
        buffer->failed = true;
        return NULL;
    }
    buffer->length += length;
    return buffer->data + buffer->length - length;
}

void xp_buffer_append(xp_buffer_t *buffer, const void *data, size_t length)
{
    char *room = xp_buffer_extend(buffer, length);

    if (room != NULL && length > 0) {
        memcpy(room, data, length);
    }
}

void xp_buffer_text(xp_buffer_t *buffer, const char *text)
{
    xp_buffer_append(buffer, text, strlen(text));
}

void xp_buffer_char(xp_buffer_t *buffer, char character)
{
    xp_buffer_append(buffer, &character, 1);
}

void xp_buffer_decimal(xp_buffer_t *buffer, uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;

    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    xp_buffer_append(buffer, digits + first, sizeof digits - first);
}

void xp_buffer_printf(xp_buffer_t *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    /* There is always one spare byte, for the NUL that vsnprintf adds. */
    char *room = xp_buffer_extend(buffer, length < 0 ? SIZE_MAX : (size_t)length);
    if (room != NULL) {
        va_start(arguments, format);
        (void)vsnprintf(room, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
}

void xp_buffer_varint(xp_buffer_t *buffer, uint64_t number)
{
    /* Most numbers take one byte, and a trace has thousands. */
    if (number < 0x80 && buffer->length + 1 < buffer->capacity && buffer->length < buffer->limit &&
        !buffer->failed) {
        buffer->data[buffer->length++] = (char)number;
        return;
    }
    char *room = xp_buffer_extend(buffer, xp_varint_size(number));

    if (room != NULL) {
        xp_varint_put(room, number);
    }
}

void xp_buffer_move(xp_buffer_t *buffer, xp_buffer_t *part)
{
    buffer->failed |= part->failed;
    xp_buffer_append(buffer, part->data, part->length);
    part->length = 0;
}

void xp_buffer_gzip(xp_buffer_t *buffer, const xp_buffer_t *plain)
{
    enum {
        GZIP_WRAPPER = 16,
        MEMORY_LEVEL = 8
    };
    z_stream stream = {.next_in = (Bytef *)plain->data, .avail_in = (uInt)plain->length};
    unsigned char block[16384];
    int state = Z_OK;

    if (plain->failed || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                                      MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        buffer->failed = true;
        return;
    }
    while (state == Z_OK) {
        stream.next_out = block;
        stream.avail_out = sizeof block;
        state = deflate(&stream, Z_FINISH);
        xp_buffer_append(buffer, block, sizeof block - stream.avail_out);
    }
    buffer->failed |= state != Z_STREAM_END;
    deflateEnd(&stream);
}
