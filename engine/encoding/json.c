/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_base64.h>

#include "engine/base/text.h"

json_t *xp_json_bytes(const char *bytes, size_t length)
{
    char small[1024];
    size_t size = length * 4 + 4;
    char *buffer = size <= sizeof small ? small : malloc(size);
    xp_text_t text;

    if (!buffer) {
        return json_null();
    }
    xp_text_init(&text, buffer, size);
    xp_text_add_bytes(&text, bytes, length);
    json_t *string = json_stringn(text.data, text.length);
    if (buffer != small) {
        free(buffer);
    }
    return string ? string : json_null();
}

json_t *xp_json_text(const char *string)
{
    return string ? xp_json_bytes(string, strlen(string)) : json_null();
}

json_t *xp_json_field(const char *field, size_t size)
{
    return xp_json_bytes(field, strnlen(field, size));
}

static json_t *quotient(int64_t amount, int64_t unit)
{
    return amount % unit == 0 ? json_integer(amount / unit)
                              : json_real((double)amount / (double)unit);
}

json_t *xp_json_ms(int64_t time_us)
{
    return quotient(time_us, 1000);
}

json_t *xp_json_seconds(int64_t time_us)
{
    return quotient(time_us, 1000000);
}

static apr_status_t release(void *value)
{
    json_decref(value);
    return APR_SUCCESS;
}

json_t *xp_json_keep(json_t *value, apr_pool_t *pool)
{
    apr_pool_cleanup_register(pool, value, release, apr_pool_cleanup_null);
    return value;
}

const char *xp_json_dump(const json_t *value, apr_pool_t *pool)
{
    size_t length = json_dumpb(value, NULL, 0, XP_JSON_FLAGS);
    char *text = apr_pcalloc(pool, length + 1);

    json_dumpb(value, text, length, XP_JSON_FLAGS);
    return text;
}

json_t *xp_json_at(const json_t *value, const char *path)
{
    while (value && *path) {
        size_t length = strcspn(path, ".");
        char key[256]; /* json_object_getn() would need jansson 2.14. */

        (void)snprintf(key, sizeof key, "%.*s", (int)length, path);
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_get(value, key);
        path += length + (path[length] == '.');
    }
    return (json_t *)value;
}

int64_t xp_json_number_at(const json_t *value, const char *path)
{
    return llround(fmax(-0x1p62, fmin(0x1p62, json_number_value(xp_json_at(value, path)))));
}

const char *xp_json_string_at(const json_t *value, const char *path)
{
    const char *text = json_string_value(xp_json_at(value, path));

    return text ? text : "";
}

json_t *xp_json_base64(const void *bytes, size_t length)
{
    char *text = length < INT32_MAX / 2 ? malloc((size_t)apr_base64_encode_len((int)length)) : NULL;

    if (!text) {
        return NULL;
    }
    apr_base64_encode_binary(text, bytes, (int)length);
    json_t *string = json_string_nocheck(text);
    free(text);
    return string;
}

const char *xp_json_unbase64(size_t *length, const json_t *string, apr_pool_t *pool)
{
    const char *text = xp_json_string_at(string, "");
    unsigned char *bytes = apr_palloc(pool, (size_t)apr_base64_decode_len(text));

    *length = (size_t)apr_base64_decode_binary(bytes, text);
    return (const char *)bytes;
}
