/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/json.h"

#include <stdlib.h>
#include <string.h>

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
