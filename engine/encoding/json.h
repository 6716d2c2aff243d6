/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_JSON_H
#define XP_ENCODING_JSON_H

#include <jansson.h>

/** A JSON string from any bytes: those that are not UTF-8 are spelled like \xE9. */
json_t *xp_json_bytes(const char *bytes, size_t length);

/** The same from a C string; NULL gives JSON's null. */
json_t *xp_json_text(const char *string);

/** The same from a fixed field that another process may have left unterminated. */
json_t *xp_json_field(const char *field, size_t size);

#endif
