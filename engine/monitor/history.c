/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/history.h"

#include <string.h>

/* A greater Unix time can only come from a damaged segment. */
#define TIME_MASK ((UINT64_C(1) << 40) - 1)

static void close_latency(xp_latency_t *latency, size_t index)
{
    xp_distribution_t distribution;
    xp_sample_t sample;

    xp_histogram_take(&distribution, &latency->histogram);
    xp_sample_summarize(&sample, &distribution);
    latency->history[index] = sample;
    for (int bin = 0; sample.count > 0 && bin < XP_SAMPLE_BINS; bin++) {
        latency->totals.bins[bin] += sample.bins[bin];
    }
    double sum_ns = xp_distribution_mean(&distribution) * (double)distribution.count;
    latency->totals.sum_ns += sum_ns < (double)INT64_MAX ? (uint64_t)sum_ns : 0;
}

/** Seconds that were missed become zeros, and the last gets the calls of them all. */
static void close_slot(xp_monitor_slot_t *slot, uint64_t last_tick, uint64_t steps)
{
    bool is_grid = slot->query.graph_type == XP_GRAPH_GRID;

    for (uint64_t step = 1; step < steps && step < XP_HISTORY_SLOTS; step++) {
        size_t index = (last_tick + steps - step) % XP_HISTORY_SLOTS;

        if (is_grid) {
            memset(slot->grid.history[index], 0, sizeof slot->grid.history[index]);
        } else {
            memset(&slot->latency.history[index], 0, sizeof slot->latency.history[index]);
        }
    }
    size_t index = (last_tick + steps) % XP_HISTORY_SLOTS;
    if (is_grid) {
        xp_grid_take(slot->grid.history[index], &slot->grid.rows);
    } else {
        close_latency(&slot->latency, index);
    }
}

static void mark_pause(xp_monitor_table_t *table, uint64_t last_tick, uint64_t steps)
{
    xp_monitoring_state_t tracing = xp_monitor_tracing(table);
    uint32_t run = table->run;
    bool was_paused =
        tracing == XP_TRACING_PAUSED || tracing == XP_TRACING_OVERFLOW || run != table->tick_run;

    table->tick_run = run;
    for (uint64_t step = 0; step < steps && step < XP_HISTORY_SLOTS; step++) {
        table->was_paused[(last_tick + steps - step) % XP_HISTORY_SLOTS] = was_paused;
    }
}

void xp_history_advance(xp_monitor_table_t *table, int64_t unix_time, uint64_t now_ns)
{
    uint64_t tick = table->tick;
    uint64_t steps = (uint64_t)unix_time - (tick + table->tick_offset);
    uint64_t elapsed = (now_ns - table->tick_ns) / XP_NS_PER_SECOND;

    if (steps == 0) {
        return;
    }
    /* The wall clock was set: the history keeps its length and moves with it. */
    if (steps > elapsed + 2) {
        steps = elapsed == 0 || table->tick_ns == 0 ? 1
                : elapsed < XP_HISTORY_SLOTS        ? elapsed
                                                    : XP_HISTORY_SLOTS;
    }
    for (int i = 0; i < XP_MAX_MONITORS; i++) {
        if (table->slots[i].id != 0) {
            close_slot(&table->slots[i], tick, steps);
        }
    }
    mark_pause(table, tick, steps);
    table->tick_ns = now_ns;
    table->tick_offset = (uint64_t)unix_time - (tick + steps);
    table->tick = tick + steps;
}

xp_history_range_t xp_history_since(const xp_monitor_table_t *table, const xp_monitor_t *monitor,
                                    int64_t unix_time)
{
    uint64_t tick = table->tick;
    int64_t last_time = (int64_t)((tick + table->tick_offset) & TIME_MASK);
    uint64_t lived = tick + 1 - monitor->slot->first_tick;
    int64_t count = lived < XP_HISTORY_SECONDS ? (int64_t)lived : XP_HISTORY_SECONDS;

    if (unix_time > last_time - count) {
        count = unix_time < last_time ? last_time - unix_time : 0;
    }
    return (xp_history_range_t){tick + 1 - (uint64_t)count, last_time + 1 - count, (int)count};
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    *state = xp_monitor_table(collector->segment);
    return APR_SUCCESS;
}

static void drain(void *table)
{
    xp_history_advance(table, xp_clock_wall_us() / 1000000, xp_clock_now());
}

const xp_service_t xp_history_service = {.name = "monitor history", .start = start, .drain = drain};
