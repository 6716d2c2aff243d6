/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/render.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/monitor/value_redact.h"

#define LENGTH_NOTE_SIZE 28 /* the closing quote and "(1234567 bytes)" */
#define LIST_END_SIZE 8     /* ", …]" and a terminator */
#define ITEM_SIZE_MIN 8
#define ITEM_SIZE_RESERVED 160

static size_t room_in(const xp_text_t *text)
{
    return text->cut ? 0 : text->size - text->length - 1;
}

/* The shortest form that reads back as the same number, whatever the site's locale. */
static void render_float(xp_text_t *text, double real)
{
    char digits[40];
    char *comma;

    if (!isfinite(real)) {
        xp_text_add(text, isnan(real) ? "NAN" : real < 0 ? "-INF" : "INF");
        return;
    }
    for (int precision = 15; precision <= 17; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, real);
        if (strtod(digits, NULL) == real) {
            break;
        }
    }
    comma = strchr(digits, ',');
    if (comma != NULL) {
        *comma = '.';
    }
    xp_text_add(text, digits);
    if (strpbrk(digits, ".e") == NULL) {
        xp_text_add(text, ".0");
    }
}

/* Appends one character. @return the bytes that it took */
static size_t render_character(xp_text_t *text, const char *bytes, size_t available)
{
    static const char special[] = "\n\r\t\"\\";
    static const char *const escapes[] = {"\\n", "\\r", "\\t", "\\\"", "\\\\"};
    const char *found = memchr(special, bytes[0], sizeof special - 1);
    size_t length = xp_utf8_length(bytes, available);

    if (found != NULL) {
        xp_text_add(text, escapes[found - special]);
    } else if (length == 0 || (unsigned char)bytes[0] < ' ' || bytes[0] == 0x7F) {
        xp_text_printf(text, "\\x%02X", (unsigned char)bytes[0]);
    } else {
        xp_text_add_bytes(text, bytes, length);
        return length;
    }
    return 1;
}

static void render_string(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *string,
                          size_t limit)
{
    size_t room = room_in(text);
    size_t done = 0;
    size_t end;
    xp_value_redactor_t redactor;
    xp_value_t shown;
    bool whole;

    if (limit > room) {
        limit = room;
    }
    /* A little more than the limit, so that the last character is not split. */
    shown = xp_value_redact_string(&redactor, &whole, secrets, string, limit + 4);
    if (shown.type == XP_VALUE_SECRET) {
        xp_text_add(text, XP_REDACTED);
        return;
    }
    if (shown.string.length + 2 > room && room > (size_t)2 * LENGTH_NOTE_SIZE &&
        limit > room - LENGTH_NOTE_SIZE) {
        limit = room - LENGTH_NOTE_SIZE;
    }
    xp_text_add(text, "\"");
    end = text->length + limit;
    while (done < shown.string.length && text->length < end && !text->cut) {
        done += render_character(text, shown.string.bytes + done, shown.string.length - done);
    }
    if (whole && done == shown.string.length) {
        xp_text_add(text, "\"");
    } else {
        xp_text_printf(text, XP_RENDER_MORE "\"(%zu bytes)", string->string.length);
    }
}

void xp_render_scalar(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value,
                      size_t limit)
{
    switch (value->type) {
    case XP_VALUE_SECRET:
        xp_text_add(text, XP_REDACTED);
        break;
    case XP_VALUE_NULL:
        xp_text_add(text, "null");
        break;
    case XP_VALUE_BOOL:
        xp_text_add(text, value->boolean ? "true" : "false");
        break;
    case XP_VALUE_INT:
        xp_text_printf(text, "%" PRId64, value->integer);
        break;
    case XP_VALUE_FLOAT:
        render_float(text, value->real);
        break;
    case XP_VALUE_STRING:
        render_string(text, secrets, value, limit);
        break;
    default:
        xp_text_add(text, "undefined");
        break;
    }
}

void xp_render_bare(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *string)
{
    xp_value_redactor_t redactor;
    bool whole;
    xp_value_t shown =
        xp_value_redact_string(&redactor, &whole, secrets, string, room_in(text) + 4);

    if (shown.type == XP_VALUE_SECRET) {
        xp_text_add(text, XP_REDACTED);
        return;
    }
    xp_text_add_bytes(text, shown.string.bytes, shown.string.length);
    if (!whole) {
        xp_text_add(text, XP_RENDER_MORE);
    }
}

void xp_list_open(xp_list_t *list, xp_text_t *text, size_t count)
{
    *list = (xp_list_t){.text = text, .left = count};
    xp_text_add(text, "[");
}

static void end_item(xp_list_t *list)
{
    list->text->length += list->item.length;
    list->item.length = 0;
}

xp_text_t *xp_list_next(xp_list_t *list)
{
    size_t room;
    size_t reserved;
    size_t size;

    end_item(list);
    if (list->left == 0 || room_in(list->text) < LIST_END_SIZE + ITEM_SIZE_MIN + 2) {
        return NULL;
    }
    if (list->started) {
        xp_text_add(list->text, ", ");
    }
    room = room_in(list->text) - LIST_END_SIZE;
    reserved = room / list->left < ITEM_SIZE_RESERVED ? room / list->left : ITEM_SIZE_RESERVED;
    list->started = true;
    list->left--;
    size = room - reserved * list->left;
    xp_text_init(&list->item, list->text->data + list->text->length,
                 size > ITEM_SIZE_MIN ? size : ITEM_SIZE_MIN);
    return &list->item;
}

void xp_list_close(xp_list_t *list)
{
    end_item(list);
    if (list->left > 0) {
        xp_text_add(list->text, list->started ? ", " XP_RENDER_MORE : XP_RENDER_MORE);
    }
    xp_text_add(list->text, "]");
}
