/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_JSON_H
#define XP_ENCODING_JSON_H

#include <stdint.h>

#include <apr_pools.h>
#include <jansson.h>

/** For json_dumps(). 16 digits hold a Unix time in microseconds, and leave 0.1 as it is. */
#define XP_JSON_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(16))

/** A JSON string from any bytes: those that are not UTF-8 are spelled like \xE9. */
json_t *xp_json_bytes(const char *bytes, size_t length);

/** The same from a C string; NULL gives JSON's null. */
json_t *xp_json_text(const char *string);

/** The same from a fixed field that another process may have left unterminated. */
json_t *xp_json_field(const char *field, size_t size);

/* From microseconds. A whole number is written without a fraction. */
json_t *xp_json_ms(int64_t time_us);
json_t *xp_json_seconds(int64_t time_us);

/** Hands the value to the pool, which frees it. NULL is allowed. @return the value */
json_t *xp_json_keep(json_t *value, apr_pool_t *pool);

/** json_pack(), with a result that the pool frees. Embed such a result with "O", never "o". */
#define xp_json_pack(pool, ...) xp_json_keep(json_pack(__VA_ARGS__), pool)

/** The value as compact text; "" for NULL. */
const char *xp_json_dump(const json_t *value, apr_pool_t *pool);

/** The member at a path such as "hits.total.value", or NULL. */
json_t *xp_json_at(const json_t *value, const char *path);

/** A number there, rounded and kept within ±2^62; 0 if there is none. */
int64_t xp_json_number_at(const json_t *value, const char *path);

/** A string there, or "". */
const char *xp_json_string_at(const json_t *value, const char *path);

/** Bytes as a JSON string in base 64. */
json_t *xp_json_base64(const void *bytes, size_t length);

/** The bytes of such a string; none for any other value. */
const char *xp_json_unbase64(size_t *length, const json_t *string, apr_pool_t *pool);

#endif
