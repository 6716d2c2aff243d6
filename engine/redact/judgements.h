/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_REDACT_JUDGEMENTS_H
#define XP_REDACT_JUDGEMENTS_H

#include <stdatomic.h>

#include "engine/redact/redact.h"

/*
 * What the rules said of recent texts. Every request has nearly the same names and values, and
 * looking one up here costs a small part of judging it again. Only hashes are kept. Threads may
 * share the table: a race can only lose an entry.
 */

#define XP_JUDGEMENT_SLOTS 1024

typedef struct {
    uint64_t seed; /* Random, or a client could send a harmless name with the hash of `password`. */
    _Atomic uint64_t slots[XP_JUDGEMENT_SLOTS]; /* a hash, with the judgement as its lowest byte */
} xp_judgements_t;

/* The bits of a judgement. All are clear for a text that is not known. */
enum {
    XP_JUDGEMENT_NAME_KIND = 15,  /* 1 + its xp_name_kind_t */
    XP_JUDGEMENT_NAMES_NONE = 16, /* Nothing in it is secret by the name before it. */
    XP_JUDGEMENT_SHAPES_NONE = 32,
    XP_JUDGEMENT_PUBLIC_SHAPES_NONE = 64, /* under a name of XP_NAME_PUBLIC, which lets more pass */
    XP_JUDGEMENT_KEPT_SHAPES_NONE = 128,
};

/** The table of these rules, or NULL if there is none. The functions below take NULL too. */
xp_judgements_t *xp_judgements_of(const xp_redact_rules_t *rules);

/** @param hash set for xp_judgement_add() */
unsigned xp_judgement_find(uint64_t *hash, const xp_judgements_t *judgements, const char *text,
                           size_t length);

void xp_judgement_add(xp_judgements_t *judgements, uint64_t hash, unsigned bits);

#endif
