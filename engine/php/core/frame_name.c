/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/frame_name.h"

#include <string.h>

#include "engine/base/hot.h"

static size_t append(char *name, size_t used, const char *bytes, size_t length)
{
    size_t room = XP_FRAME_NAME_SIZE - 1 - used;

    length = length < room ? length : room;
    if (length > 0) {
        memcpy(name + used, bytes, length);
    }
    return used + length;
}

static size_t append_literal(char *name, size_t used, const char *literal)
{
    return append(name, used, literal, strlen(literal));
}

static size_t append_number(char *name, size_t used, uint32_t number)
{
    char digits[10];
    size_t start = sizeof digits;

    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    return append(name, used, digits + start, sizeof digits - start);
}

/* Directories are left out: they differ between servers and releases, whose frames must merge. */
static size_t append_file(char *name, size_t used, const xp_frame_parts_t *parts)
{
    size_t start = parts->file_length;

    if (start == 0) {
        return append_literal(name, used, "(unknown)");
    }
    while (start > 0 && parts->file[start - 1] != '/') {
        start--;
    }
    return append(name, used, parts->file + start, parts->file_length - start);
}

XP_HOT size_t xp_frame_name_format(char name[XP_FRAME_NAME_SIZE], const xp_frame_parts_t *parts)
{
    bool in_class = parts->function_length > 0 && parts->class_length > 0;
    size_t used = 0;

    if (in_class) {
        /* An anonymous class's name goes on, after a NUL, with its file and a counter. */
        const char *end = memchr(parts->class_name, '\0', parts->class_length);
        used = append(name, used, parts->class_name,
                      end ? (size_t)(end - parts->class_name) : parts->class_length);
        used = append_literal(name, used, "::");
    }
    if (parts->function_length == 0) {
        used = append_file(name, used, parts);
    } else if (!parts->is_closure) {
        used = append(name, used, parts->function, parts->function_length);
    } else if (in_class) {
        used = append_literal(name, used, "{closure}");
    } else {
        used = append_literal(name, used, "{closure:");
        used = append_file(name, used, parts);
        used = append_literal(name, used, ":");
        used = append_number(name, used, parts->first_line);
        used = append_literal(name, used, "}");
    }
    name[used] = '\0';
    return used;
}
