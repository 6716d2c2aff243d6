/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/probe_registry.h"

#include "engine/base/hash.h"

static uint64_t key_of(const xp_probe_info_t *info)
{
    return xp_hash_bytes(info, sizeof *info, 0) | 1;
}

bool xp_roster_read(xp_probe_info_t *info, int64_t *last_seen, const xp_roster_t *roster, int index)
{
    *info = roster->entries[index].info;
    *last_seen = roster->entries[index].last_seen;
    if (key_of(info) != roster->entries[index].key) {
        return false;
    }
    info->message[sizeof info->message - 1] = '\0';
    return true;
}

void xp_roster_sign(xp_roster_t *roster, const xp_probe_info_t *info, int64_t now)
{
    uint64_t key = key_of(info);
    int64_t longest_silence = INT64_MAX;
    int place = 0;

    for (int i = 0; i < XP_ROSTER_SIZE; i++) {
        xp_probe_info_t other;
        int64_t last_seen;

        if (!xp_roster_read(&other, &last_seen, roster, i)) {
            last_seen = INT64_MIN;
        } else if (roster->entries[i].key == key) {
            roster->entries[i].last_seen = now;
            return;
        }
        if (last_seen < longest_silence) {
            longest_silence = last_seen;
            place = i;
        }
    }
    /* Two kinds that race for one place spoil its key, and each signs again a second later. */
    roster->entries[place].info = *info;
    roster->entries[place].last_seen = now;
    roster->entries[place].key = key;
}
