/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/traceparent.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/hash.h"

/* Copy a field of exactly `size - 1` digits, and step over it and its dash. */
static bool take_field(char *field, size_t size, const char **at, bool is_last)
{
    size_t length = size - 1;

    if (strspn(*at, "0123456789abcdef") != length || (!is_last && (*at)[length] != '-')) {
        return false;
    }
    memcpy(field, *at, length);
    field[length] = '\0';
    *at += length + !is_last;
    return true;
}

static bool is_zero(const char *id)
{
    return id[strspn(id, "0")] == '\0';
}

bool xp_traceparent_read(xp_traceparent_t *parent, const char *header)
{
    const char *at = header;
    char version[3];
    char flags[3];

    if (header == NULL || !take_field(version, sizeof version, &at, false) ||
        !take_field(parent->trace_id, sizeof parent->trace_id, &at, false) ||
        !take_field(parent->parent_id, sizeof parent->parent_id, &at, false) ||
        !take_field(flags, sizeof flags, &at, true)) {
        return false;
    }
    parent->is_sampled = strchr("13579bdf", flags[1]) != NULL;

    /* A later version may add fields. */
    return strcmp(version, "ff") != 0 && !is_zero(parent->trace_id) &&
           !is_zero(parent->parent_id) && (*at == '\0' || (*at == '-' && !is_zero(version)));
}

bool xp_tracestate_is_valid(const char *header)
{
    size_t length = 0;

    while (header != NULL && length < XP_MAX_TRACESTATE && header[length] >= ' ' &&
           header[length] <= '~') {
        length++;
    }
    return length > 0 && header[length] == '\0' && strchr(header, '=') != NULL;
}

uint64_t xp_span_id_make(const char *own_id, uint32_t number)
{
    return (xp_hash_text(own_id, 0) >> 33 | 1) << 32 | number;
}

void xp_span_id_format(char text[XP_SPAN_ID_SIZE], uint64_t span_id)
{
    (void)snprintf(text, XP_SPAN_ID_SIZE, "%016" PRIx64, span_id);
}

bool xp_span_id_is_from(const char *span_id, const char *own_id)
{
    char first[XP_SPAN_ID_SIZE];

    xp_span_id_format(first, xp_span_id_make(own_id, 0));
    return strncmp(span_id, first, XP_SPAN_ID_SIZE / 2) == 0;
}
