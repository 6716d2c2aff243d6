/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/counters.h"

static const struct {
    const char *name;
    const char *meaning;
} counters[] = {
#define DESCRIBE(id, name, meaning) {name, meaning},
    XP_COUNTERS(DESCRIBE)
#undef DESCRIBE
};

const char *xp_counter_name(xp_counter_t counter)
{
    return counters[counter].name;
}

const char *xp_counter_meaning(xp_counter_t counter)
{
    return counters[counter].meaning;
}
