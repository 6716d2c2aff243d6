/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/redact/judgements.h"

#include "engine/base/hash.h"
#include "engine/base/hot.h"

#define JUDGEMENT_MASK UINT64_C(0xFF)

_Static_assert(XP_NAME_SECRET + 1 <= XP_JUDGEMENT_NAME_KIND, "every kind must fit its bits");

/* A text is in one of a few neighbouring slots, newest first, which its hash's lowest bits choose.
 */
#define WAYS 8

static size_t first_slot(uint64_t hash)
{
    return hash % (XP_JUDGEMENT_SLOTS / WAYS) * WAYS;
}

static bool is_of(uint64_t entry, uint64_t hash)
{
    return ((entry ^ hash) & ~JUDGEMENT_MASK) == 0;
}

XP_HOT unsigned xp_judgement_find(uint64_t *hash, const xp_judgements_t *judgements,
                                  const char *text, size_t length)
{
    *hash = judgements ? xp_hash_bytes(text, length, judgements->seed) : 0;
    for (size_t i = 0; judgements && i < WAYS; i++) {
        uint64_t entry =
            atomic_load_explicit(&judgements->slots[first_slot(*hash) + i], memory_order_relaxed);

        if (is_of(entry, *hash)) {
            return entry & JUDGEMENT_MASK;
        }
    }
    return 0;
}

XP_HOT void xp_judgement_add(xp_judgements_t *judgements, uint64_t hash, unsigned bits)
{
    if (!judgements) {
        return;
    }
    _Atomic uint64_t *slots = &judgements->slots[first_slot(hash)];
    uint64_t replaced = bits & XP_JUDGEMENT_NAME_KIND ? XP_JUDGEMENT_NAME_KIND : 0;
    uint64_t entries[WAYS];

    for (size_t i = 0; i < WAYS; i++) {
        entries[i] = atomic_load_explicit(&slots[i], memory_order_relaxed);
        if (is_of(entries[i], hash)) {
            atomic_store_explicit(&slots[i], (entries[i] & ~replaced) | bits, memory_order_relaxed);
            return;
        }
    }
    for (size_t i = 1; i < WAYS; i++) {
        atomic_store_explicit(&slots[i], entries[i - 1], memory_order_relaxed);
    }
    atomic_store_explicit(&slots[0], (hash & ~JUDGEMENT_MASK) | bits, memory_order_relaxed);
}
