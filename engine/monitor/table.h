/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_TABLE_H
#define XP_MONITOR_TABLE_H

#include "engine/monitor/capture.h"
#include "engine/monitor/grid.h"
#include "engine/monitor/query.h"
#include "engine/monitor/sample.h"
#include "engine/shm/segment.h"

#define XP_MAX_MONITORS 32
#define XP_HISTORY_SECONDS 600

/* A few more than are shown, so that the collector never writes one that is being read. */
#define XP_HISTORY_SLOTS (XP_HISTORY_SECONDS + 4)

typedef enum {
    XP_TRACING_INITIALIZED,
    XP_TRACING_RUNNING,
    XP_TRACING_PAUSED,
    XP_TRACING_OVERFLOW,
} xp_monitoring_state_t;

/** What the workers have found out about a monitor's function. */
typedef enum {
    XP_MONITOR_WAITING, /* No worker has loaded it yet. */
    XP_MONITOR_ACTIVE,
    XP_MONITOR_UNTIMED,
} xp_monitor_state_t;

typedef struct {
    xp_histogram_t histogram;
    xp_sample_t history[XP_HISTORY_SLOTS];
    struct {
        _Atomic uint64_t bins[XP_SAMPLE_BINS];
        _Atomic uint64_t sum_ns;
    } totals; /* Of all the seconds closed since the monitor began. */
    xp_capture_t capture;
} xp_latency_t;

typedef struct {
    xp_grid_t rows;
    uint32_t history[XP_HISTORY_SLOTS][XP_GRID_ROWS];
} xp_grid_graph_t;

typedef struct {
    _Atomic uint64_t id; /* 0 while free. Never repeats, and grows with time. */
    _Atomic uint64_t first_tick;
    _Atomic uint32_t state; /* xp_monitor_state_t */
    char message[384];      /* Why some or all calls cannot be timed. */
    xp_query_t query;
    union { /* By the query's graph_type. */
        xp_latency_t latency;
        xp_grid_graph_t grid;
    };
} xp_monitor_slot_t;

/** The MONITORS region. Workers only count and capture; other changes need the global mutex. */
typedef struct {
    _Atomic uint64_t generation; /* Changes whenever workers must look at the table again. */
    _Atomic uint32_t tracing;    /* xp_monitoring_state_t */
    _Atomic uint32_t run;        /* Counts resumptions: a call that spans a pause is void. */
    _Atomic uint64_t overflowed; /* The id of the monitor that cost too much. */
    _Atomic uint64_t last_id;
    _Atomic uint32_t last_capture_id;

    /* The collector closes one tick a second. A tick plus the offset is Unix time. */
    _Alignas(64) _Atomic uint64_t tick;
    _Atomic uint64_t tick_offset;
    _Atomic uint64_t tick_ns;
    _Atomic uint32_t tick_run;            /* `run` when the last tick closed. */
    uint8_t was_paused[XP_HISTORY_SLOTS]; /* For all or part of each second of the histories. */

    xp_monitor_slot_t slots[XP_MAX_MONITORS];
} xp_monitor_table_t;

/** A checked, private copy of what identifies a monitor, and the way to the rest. */
typedef struct {
    xp_monitor_slot_t *slot;
    uint64_t id;
    xp_query_t query;
} xp_monitor_t;

static inline xp_monitor_table_t *xp_monitor_table(xp_segment_t *segment)
{
    return xp_segment_region(segment, XP_REGION_MONITORS);
}

/** An array of xp_monitor_t, newest first. A damaged slot counts as free. */
apr_array_header_t *xp_monitor_list(xp_monitor_table_t *table, apr_pool_t *pool);

bool xp_monitor_find(xp_monitor_t *monitor, xp_monitor_table_t *table, const xp_mfa_t *mfa);

/** @return APR_EEXIST if that MFA is monitored, APR_ENOSPC if XP_MAX_MONITORS are */
apr_status_t xp_monitor_start(xp_monitor_table_t *table, const xp_query_t *query,
                              xp_monitor_state_t state);

/** Its history and captured calls go with it. */
void xp_monitor_stop(xp_monitor_table_t *table, const xp_monitor_t *monitor);

/** For a latency monitor. @return the capture's id, which is unique in the server */
uint32_t xp_monitor_capture(xp_monitor_table_t *table, const xp_monitor_t *monitor,
                            uint64_t threshold_ns, uint32_t limit);

xp_monitoring_state_t xp_monitor_tracing(const xp_monitor_table_t *table);

/** @param tracing running or paused */
void xp_monitor_set_tracing(xp_monitor_table_t *table, xp_monitoring_state_t tracing);

/** Pause every monitor because one costs too much. Any worker may, without the mutex. */
void xp_monitor_overflow(xp_monitor_table_t *table, uint64_t culprit);

#endif
