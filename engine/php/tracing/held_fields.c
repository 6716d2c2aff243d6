/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/held_fields.h"

#include <string.h>

#include "engine/base/hot.h"

#define LISTS (XP_PAIRS_SERVER + 1)
#define MAX_FIELDS 256
#define MAX_LIST_BYTES (32 * XP_KIB)
#define MAX_NAME_LENGTH 1024 /* no name that is nearly so long has its value shown */
#define MAX_FIELD_BYTES (MAX_NAME_LENGTH + XP_PAIR_VALUE_LIMIT + 1)

typedef struct {
    xp_field_t field; /* points into `bytes` */
    xp_pair_list_t list;
} held_t;

static struct {
    size_t count;
    size_t filled;
    struct {
        size_t count;
        size_t filled;
        uint64_t lengths; /* a bit for each value's length, modulo 64 */
    } lists[LISTS];
} totals XP_HOT_DATA;

static held_t held[LISTS * MAX_FIELDS];
static char bytes[LISTS * (MAX_LIST_BYTES + MAX_FIELD_BYTES)];

void xp_held_fields_clear(void)
{
    memset(&totals, 0, sizeof totals);
}

bool xp_held_fields_add(xp_journal_t *journal, xp_pair_list_t list, const xp_secrets_t *secrets,
                        const xp_field_t *field)
{
    if (totals.lists[list].count == MAX_FIELDS || totals.lists[list].filled >= MAX_LIST_BYTES) {
        return false;
    }
    size_t name_length =
        field->name_length < MAX_NAME_LENGTH ? field->name_length : MAX_NAME_LENGTH;
    char *name = memcpy(bytes + totals.filled, field->name, name_length);
    char *value = name + name_length;
    size_t value_length = field->value_length;

    if (value_length <= XP_PAIR_VALUE_LIMIT) {
        memcpy(value, field->value, value_length);
    } else {
        /* Redacted before it is cut, since the cut could leave half of a secret. */
        xp_text_t text;

        xp_text_init(&text, value, XP_PAIR_VALUE_LIMIT + 1);
        xp_redact_field(&text, secrets, field);
        value_length = text.length;
        journal->cut_values += text.cut;
    }
    held[totals.count++] = (held_t){{field->kind, name, name_length, value, value_length}, list};
    totals.filled += name_length + value_length;
    totals.lists[list].count++;
    totals.lists[list].filled += name_length + value_length;
    totals.lists[list].lengths |= UINT64_C(1) << value_length % 64;
    return true;
}

size_t xp_held_fields_count(xp_pair_list_t list)
{
    return totals.lists[list].count;
}

bool xp_held_fields_have(unsigned lists, const char *value, size_t length)
{
    uint64_t lengths = 0;

    for (unsigned list = 0; list < LISTS; list++) {
        lengths |= lists >> list & 1 ? totals.lists[list].lengths : 0;
    }
    for (size_t i = 0; lengths >> length % 64 & 1 && i < totals.count; i++) {
        if (held[i].field.value_length == length && lists >> held[i].list & 1 &&
            memcmp(held[i].field.value, value, length) == 0) {
            return true;
        }
    }
    return false;
}

void xp_held_fields_write(xp_journal_t *journal, const xp_secrets_t *secrets)
{
    for (size_t i = 0; i < totals.count; i++) {
        xp_journal_pair(journal, held[i].list, secrets, &held[i].field);
    }
}
