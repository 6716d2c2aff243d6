/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/json_writer.h"

static void begin_value(xp_json_writer_t *json, const char *key)
{
    if (json->needs_comma) {
        xp_buffer_char(json->out, ',');
    }
    if (key) {
        xp_buffer_char(json->out, '"');
        xp_buffer_text(json->out, key);
        xp_buffer_append(json->out, "\":", 2);
    }
    json->needs_comma = true;
}

static void begin_container(xp_json_writer_t *json, const char *key, char bracket)
{
    begin_value(json, key);
    xp_buffer_char(json->out, bracket);
    json->needs_comma = false;
}

static void end_container(xp_json_writer_t *json, char bracket)
{
    xp_buffer_char(json->out, bracket);
    json->needs_comma = true;
}

void xp_json_begin_object(xp_json_writer_t *json, const char *key)
{
    begin_container(json, key, '{');
}

void xp_json_end_object(xp_json_writer_t *json)
{
    end_container(json, '}');
}

void xp_json_begin_array(xp_json_writer_t *json, const char *key)
{
    begin_container(json, key, '[');
}

void xp_json_end_array(xp_json_writer_t *json)
{
    end_container(json, ']');
}

static bool is_plain(const xp_json_writer_t *json, char c)
{
    return (unsigned char)c >= ' ' && c != '"' && c != '\\' &&
           !(json->is_for_html && (c == '<' || c == '>' || c == '&'));
}

static void write_escaped(xp_json_writer_t *json, const char *text)
{
    for (;; text++) {
        const char *start = text;

        while (is_plain(json, *text)) {
            text++;
        }
        xp_buffer_append(json->out, start, (size_t)(text - start));
        if (*text == '\0') {
            return;
        }
        if (*text == '"' || *text == '\\') {
            xp_buffer_append(json->out, (const char[]){'\\', *text}, 2);
        } else {
            xp_buffer_printf(json->out, "\\u%04x", (unsigned char)*text);
        }
    }
}

void xp_json_write_string(xp_json_writer_t *json, const char *key, const char *text)
{
    begin_value(json, key);
    xp_buffer_char(json->out, '"');
    write_escaped(json, text);
    xp_buffer_char(json->out, '"');
}

void xp_json_write_unsigned(xp_json_writer_t *json, const char *key, uint64_t number)
{
    begin_value(json, key);
    xp_buffer_decimal(json->out, number);
}

void xp_json_write_literal(xp_json_writer_t *json, const char *key, const char *literal)
{
    begin_value(json, key);
    xp_buffer_text(json->out, literal);
}

void xp_json_write_key(xp_json_writer_t *json, const char *const *parts, size_t count)
{
    begin_value(json, NULL);
    xp_buffer_char(json->out, '"');
    for (size_t i = 0; i < count; i++) {
        write_escaped(json, parts[i]);
    }
    xp_buffer_append(json->out, "\":", 2);
    json->needs_comma = false;
}
