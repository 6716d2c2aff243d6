/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/allowance.h"

#include <malloc.h>
#include <stdlib.h>

#include "engine/base/clock.h"

static _Thread_local xp_allowance_t *current;

void xp_allowance_set(xp_allowance_t *allowance)
{
    current = allowance;
}

bool xp_allowance_may_compute(uint64_t deadline_ns)
{
    return (!current || current->may_compute(current, deadline_ns)) &&
           xp_clock_coarse() <= deadline_ns;
}

bool xp_allowance_may_wait(void)
{
    return !current || current->may_wait(current);
}

bool xp_allowance_claim(size_t size)
{
    if (current) {
        current->bytes += size;
    }
    return !current || current->may_hold(current, current->bytes);
}

/* The block may be older than the allowance, and then it was never counted. */
static size_t bytes_without(void *block)
{
    size_t size = malloc_usable_size(block);

    return current->bytes > size ? current->bytes - size : 0;
}

void *xp_allowance_realloc(void *block, size_t size)
{
    if (!current) {
        return realloc(block, size);
    }
    size_t others = bytes_without(block);
    void *moved = current->may_hold(current, others + size) ? realloc(block, size) : NULL;

    if (moved) {
        current->bytes = others + malloc_usable_size(moved);
    }
    return moved;
}

void xp_allowance_free(void *block)
{
    if (current) {
        current->bytes = bytes_without(block);
    }
    free(block);
}
