/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_REDACT_VERDICTS_H
#define XP_REDACT_VERDICTS_H

#include <stdatomic.h>

#include "engine/redact/redact.h"

/*
 * What the rules said of recent texts. Every request has nearly the same names and values, and
 * looking one up here costs a small part of judging it again. Only hashes are kept. Threads may
 * share the table: a race can only lose an entry.
 */

#define XP_VERDICT_SLOTS 1024

typedef struct {
    uint64_t seed; /* Random, or a client could send a harmless name with the hash of `password`. */
    _Atomic uint64_t slots[XP_VERDICT_SLOTS]; /* a hash, with the verdict as its lowest byte */
} xp_verdicts_t;

/* The bits of a verdict. All are clear for a text that is not known. */
enum {
    XP_VERDICT_NAME_KIND = 15,  /* 1 + its xp_name_kind_t */
    XP_VERDICT_NAMES_NONE = 16, /* Nothing in it is secret by the name before it. */
    XP_VERDICT_SHAPES_NONE = 32,
    XP_VERDICT_PUBLIC_SHAPES_NONE = 64, /* under a name of XP_NAME_PUBLIC, which lets more pass */
    XP_VERDICT_KEPT_SHAPES_NONE = 128,
};

/** The table of these rules, or NULL if there is none. The functions below take NULL too. */
xp_verdicts_t *xp_verdicts_of(const xp_redact_rules_t *rules);

/** @param hash set for xp_verdict_add() */
unsigned xp_verdict_find(uint64_t *hash, const xp_verdicts_t *verdicts, const char *text,
                         size_t length);

void xp_verdict_add(xp_verdicts_t *verdicts, uint64_t hash, unsigned bits);

#endif
