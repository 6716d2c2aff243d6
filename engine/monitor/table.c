/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/table.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(xp_monitor_table_t) <= XP_MONITORS_SIZE, "the monitors outgrew their region");

static bool read_slot(xp_monitor_t *monitor, xp_monitor_slot_t *slot)
{
    monitor->slot = slot;
    monitor->id = slot->id;
    if (monitor->id == 0) {
        return false;
    }
    memcpy(&monitor->query, &slot->query, sizeof monitor->query);
    atomic_thread_fence(memory_order_acquire); /* Finish the copy before the id is checked. */
    return slot->id == monitor->id && xp_query_is_valid(&monitor->query);
}

static int newest_first(const void *first, const void *second)
{
    uint64_t a = ((const xp_monitor_t *)first)->id;
    uint64_t b = ((const xp_monitor_t *)second)->id;

    return (a < b) - (a > b);
}

apr_array_header_t *xp_monitor_list(xp_monitor_table_t *table, apr_pool_t *pool)
{
    apr_array_header_t *monitors = apr_array_make(pool, 4, sizeof(xp_monitor_t));
    xp_monitor_t monitor;

    for (int i = 0; i < XP_MAX_MONITORS; i++) {
        if (read_slot(&monitor, &table->slots[i])) {
            APR_ARRAY_PUSH(monitors, xp_monitor_t) = monitor;
        }
    }
    qsort(monitors->elts, (size_t)monitors->nelts, sizeof monitor, newest_first);
    return monitors;
}

bool xp_monitor_find(xp_monitor_t *monitor, xp_monitor_table_t *table, const xp_mfa_t *mfa)
{
    for (int i = 0; i < XP_MAX_MONITORS; i++) {
        if (read_slot(monitor, &table->slots[i]) && xp_mfa_equal(&monitor->query.mfa, mfa)) {
            return true;
        }
    }
    return false;
}

/** Slots are taken in turn, so a stopped monitor's last calls do not land in its successor's. */
static xp_monitor_slot_t *free_slot(xp_monitor_table_t *table, uint64_t id)
{
    xp_monitor_t occupant;

    for (uint64_t i = 0; i < XP_MAX_MONITORS; i++) {
        xp_monitor_slot_t *slot = &table->slots[(id + i) % XP_MAX_MONITORS];

        if (!read_slot(&occupant, slot)) {
            return slot;
        }
    }
    return NULL;
}

static void clear(xp_monitor_slot_t *slot)
{
    slot->id = 0;
    atomic_thread_fence(memory_order_release); /* A reader of the zeros must find the id gone. */
    memset(slot, 0, sizeof *slot);
}

apr_status_t xp_monitor_start(xp_monitor_table_t *table, const xp_query_t *query,
                              xp_monitor_state_t state)
{
    xp_monitor_t existing;

    if (xp_monitor_find(&existing, table, &query->mfa)) {
        return APR_EEXIST;
    }
    uint64_t id = table->last_id + 1 ? table->last_id + 1 : 1;
    xp_monitor_slot_t *slot = free_slot(table, id);
    if (!slot) {
        return APR_ENOSPC;
    }
    table->last_id = id;
    clear(slot);
    memcpy(&slot->query, query, sizeof *query);
    slot->first_tick = table->tick + 1;
    slot->state = state;
    slot->id = id; /* Last: whoever dies before this leaves a free slot. */
    if (xp_monitor_tracing(table) == XP_TRACING_INITIALIZED) {
        table->tracing = XP_TRACING_RUNNING;
    }
    table->generation++;
    return APR_SUCCESS;
}

void xp_monitor_stop(xp_monitor_table_t *table, const xp_monitor_t *monitor)
{
    monitor->slot->id = 0;
    table->generation++;
    clear(monitor->slot);
}

uint32_t xp_monitor_capture(xp_monitor_table_t *table, const xp_monitor_t *monitor,
                            uint64_t threshold_ns, uint32_t limit)
{
    uint32_t id = table->last_capture_id % INT32_MAX + 1;

    table->last_capture_id = id;
    xp_capture_start(&monitor->slot->latency.capture, id, threshold_ns, limit);
    return id;
}

xp_monitoring_state_t xp_monitor_tracing(const xp_monitor_table_t *table)
{
    uint32_t tracing = table->tracing;

    return tracing <= XP_TRACING_OVERFLOW ? (xp_monitoring_state_t)tracing : XP_TRACING_INITIALIZED;
}

void xp_monitor_set_tracing(xp_monitor_table_t *table, xp_monitoring_state_t tracing)
{
    if (xp_monitor_tracing(table) != tracing) {
        table->run++;
        table->tracing = tracing;
        table->generation++;
    }
}

void xp_monitor_overflow(xp_monitor_table_t *table, uint64_t culprit)
{
    uint32_t running = XP_TRACING_RUNNING;

    table->overflowed = culprit;
    (void)atomic_compare_exchange_strong(&table->tracing, &running, XP_TRACING_OVERFLOW);
    table->generation++;
}
