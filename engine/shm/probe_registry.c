/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/probe_registry.h"

#include "engine/base/hash.h"

static uint64_t key_of(const xp_probe_info_t *info)
{
    return xp_hash_bytes(info, sizeof *info, 0) | 1;
}

bool xp_probe_registry_read(xp_probe_info_t *info, int64_t *last_seen,
                            const xp_probe_registry_t *registry, int index)
{
    *info = registry->entries[index].info;
    *last_seen = registry->entries[index].last_seen;
    if (key_of(info) != registry->entries[index].key) {
        return false;
    }
    info->message[sizeof info->message - 1] = '\0';
    return true;
}

void xp_probe_registry_add(xp_probe_registry_t *registry, const xp_probe_info_t *info, int64_t now)
{
    uint64_t key = key_of(info);
    int64_t longest_silence = INT64_MAX;
    int place = 0;

    for (int i = 0; i < XP_PROBE_REGISTRY_SIZE; i++) {
        xp_probe_info_t other;
        int64_t last_seen;

        if (!xp_probe_registry_read(&other, &last_seen, registry, i)) {
            last_seen = INT64_MIN;
        } else if (registry->entries[i].key == key) {
            registry->entries[i].last_seen = now;
            return;
        }
        if (last_seen < longest_silence) {
            longest_silence = last_seen;
            place = i;
        }
    }
    /* Two kinds that race for one place spoil its key, and each registers again a second later. */
    registry->entries[place].info = *info;
    registry->entries[place].last_seen = now;
    registry->entries[place].key = key;
}
