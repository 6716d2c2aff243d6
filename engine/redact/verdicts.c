/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/redact/verdicts.h"

#include "engine/base/hash.h"
#include "engine/base/hot.h"

#define VERDICT_MASK UINT64_C(0xFF)

_Static_assert(XP_NAME_SECRET + 1 <= XP_VERDICT_NAME_KIND, "every kind must fit its bits");

/* A text is in one of a few neighbouring slots, newest first, which its hash's lowest bits choose.
 */
#define WAYS 8

static size_t first_slot(uint64_t hash)
{
    return hash % (XP_VERDICT_SLOTS / WAYS) * WAYS;
}

static bool is_of(uint64_t entry, uint64_t hash)
{
    return ((entry ^ hash) & ~VERDICT_MASK) == 0;
}

XP_HOT unsigned xp_verdict_find(uint64_t *hash, const xp_verdicts_t *verdicts, const char *text,
                                size_t length)
{
    *hash = verdicts ? xp_hash_bytes(text, length, verdicts->seed) : 0;
    for (size_t i = 0; verdicts && i < WAYS; i++) {
        uint64_t entry =
            atomic_load_explicit(&verdicts->slots[first_slot(*hash) + i], memory_order_relaxed);

        if (is_of(entry, *hash)) {
            return entry & VERDICT_MASK;
        }
    }
    return 0;
}

XP_HOT void xp_verdict_add(xp_verdicts_t *verdicts, uint64_t hash, unsigned bits)
{
    if (!verdicts) {
        return;
    }
    _Atomic uint64_t *slots = &verdicts->slots[first_slot(hash)];
    uint64_t replaced = bits & XP_VERDICT_NAME_KIND ? XP_VERDICT_NAME_KIND : 0;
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
    atomic_store_explicit(&slots[0], (hash & ~VERDICT_MASK) | bits, memory_order_relaxed);
}
