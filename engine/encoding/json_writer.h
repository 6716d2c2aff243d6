/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_JSON_WRITER_H
#define XP_ENCODING_JSON_WRITER_H

#include "engine/base/buffer.h"

/*
 * Writes JSON straight into a buffer. Use it for output of millions of values, where jansson's
 * tree would take ten times the memory; use jansson for everything else.
 *
 * Each function writes one value. `key` is its name in an object, and must need no escapes. It is
 * NULL in an array, at the top, and after xp_json_write_key(). Failure is left in the buffer.
 */
typedef struct {
    xp_buffer_t *out;
    bool is_for_html; /* escape <, > and &, so that the JSON can stand in a script element */
    bool needs_comma;
} xp_json_writer_t;

void xp_json_begin_object(xp_json_writer_t *json, const char *key);
void xp_json_end_object(xp_json_writer_t *json);
void xp_json_begin_array(xp_json_writer_t *json, const char *key);
void xp_json_end_array(xp_json_writer_t *json);

/** @param text valid UTF-8 */
void xp_json_write_string(xp_json_writer_t *json, const char *key, const char *text);

void xp_json_write_unsigned(xp_json_writer_t *json, const char *key, uint64_t number);

/** @param literal null, true, false, or a number in JSON's syntax */
void xp_json_write_literal(xp_json_writer_t *json, const char *key, const char *literal);

/** Write the next value's name, joined from parts that are any valid UTF-8. */
void xp_json_write_key(xp_json_writer_t *json, const char *const *parts, size_t count);

#endif
