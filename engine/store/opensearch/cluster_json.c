/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/cluster_json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_base64.h>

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
    size_t length = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    char *text = apr_pcalloc(pool, length + 1);

    json_dumpb(value, text, length, JSON_COMPACT | JSON_ENCODE_ANY);
    return text;
}

json_t *xp_query_term(const char *field, const char *text, apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{so}}", "term", field, xp_json_text(text));
}

json_t *xp_query_or_missing(json_t *query, const char *field, apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{s[O {s{s{s{ss}}}}]}}", "bool", "should", query, "bool",
                        "must_not", "exists", "field", field);
}

json_t *xp_query_range(const char *field, int64_t from, int64_t below, apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{s{sI sI}}}", "range", field, "gte", (json_int_t)from, "lt",
                        (json_int_t)below);
}

json_t *xp_json_at(const json_t *value, const char *path)
{
    while (value && *path) {
        size_t length = strcspn(path, ".");

        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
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

const char *xp_hit_bytes(size_t *length, const json_t *hit, const char *field, apr_pool_t *pool)
{
    const char *text = xp_json_string_at(json_object_get(xp_json_at(hit, "fields"), field), "0");
    unsigned char *bytes = apr_palloc(pool, (size_t)apr_base64_decode_len(text));

    *length = (size_t)apr_base64_decode_binary(bytes, text);
    return (const char *)bytes;
}
