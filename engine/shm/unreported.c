/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/unreported.h"

#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/base/hash.h"

static uint32_t seconds_now(void)
{
    return (uint32_t)(xp_clock_coarse() / XP_NS_PER_SECOND);
}

uint32_t xp_unreported_count(const xp_unreported_entry_t *entry)
{
    uint32_t seen = entry->seen;

    return seconds_now() - seen < XP_UNREPORTED_MEMORY_SECONDS ? entry->count : 0;
}

void xp_unreported_note(xp_unreported_t *table, const char *site, const char *handler,
                        bool was_reported)
{
    uint64_t key = xp_hash_text(handler, xp_hash_text(site, 0));
    xp_unreported_entry_t *entry = &table->entries[key % XP_UNREPORTED_SIZE];

    if (was_reported) {
        if (entry->key == key && entry->count != 0) {
            entry->count = 0;
        }
        return;
    }
    /* Of two pairs that share an entry, the first keeps it until it is mended or falls silent. */
    if (xp_unreported_count(entry) == 0) {
        apr_cpystrn(entry->site, site, sizeof entry->site);
        apr_cpystrn(entry->handler, handler, sizeof entry->handler);
        entry->count = 0;
        entry->key = key;
    }
    if (entry->key == key) {
        entry->count++;
        entry->seen = seconds_now();
    }
}
