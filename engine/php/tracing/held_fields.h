/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_HELD_FIELDS_H
#define XP_PHP_TRACING_HELD_FIELDS_H

#include "engine/trace/journal/journal.h"

/*
 * The request's values, copied to the worker's private memory until the run ends. Only then is it
 * known which of them the script used as a password.
 */

/** Forget the previous request's. */
void xp_held_fields_clear(void);

/**
 * Hold a field. Add each list's fields together, and each list once.
 * @return false if the list is full, at 256 fields or 32 KiB
 */
bool xp_held_fields_add(xp_journal_t *journal, xp_pair_list_t list, const xp_secrets_t *secrets,
                        const xp_field_t *field);

size_t xp_held_fields_count(xp_pair_list_t list);

/** Is this exactly a held value? @param lists a bit for each xp_pair_list_t to look in */
bool xp_held_fields_have(unsigned lists, const char *value, size_t length);

/** Write all of them as PAIR events, redacted. */
void xp_held_fields_write(xp_journal_t *journal, const xp_secrets_t *secrets);

#endif
