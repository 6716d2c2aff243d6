/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_COUNTERS_H
#define XP_SHM_COUNTERS_H

/* Everything that the profiler drops rather than harm the site: X(ID, name, what was lost). */
// clang-format off
#define XP_COUNTERS(X) \
    X(MONITOR_CALLS, "monitor_calls", "Monitored calls nested too deeply to time") \
    X(TRACES, "traces", "Traces lost to a full buffer, while the collector was stopped or behind") \
    X(TRACE_RECORDS, "trace_records", "Parts of traces lost to a full buffer, or found damaged") \
    X(TRACE_BACKLOG, "trace_backlog", "Traces that came faster than the store could take them") \
    X(UNSTORED_TRACES, "unstored_traces", "Traces that could not be written to the store") \
    X(DAMAGED_STORES, "damaged_stores", "Store files found damaged and set aside") \
    X(DAMAGED_RECORDS, "damaged_records", "Reads that left out a damaged trace or rollup") \
    X(DELETED_STORES, "deleted_stores", "Store files deleted while in use") \
    X(CATALOG_NAMES, "catalog_names", "Functions and classes that completion had no room for") \
    X(PROFILE_SAMPLES, "profile_samples", "Samples of /prof sessions lost to a full buffer") \
    X(PROFILE_RESULTS, "profile_results", "Results of /prof sessions that could not be stored") \
    X(UNSTORED_CALL_GRAPHS, "unstored_call_graphs", "Call graphs that could not be stored") \
    X(SKIPPED_CALL_GRAPHS, "skipped_call_graphs", "Requests in XProfCallGraph's share that could not be measured") \
    X(LOST_CALL_GRAPHS, "lost_call_graphs", "Call graphs that outgrew a limit or found the ring full") \
    /* end */
// clang-format on

typedef enum {
#define XP_COUNTER_ID(id, name, meaning) XP_COUNTER_##id,
    XP_COUNTERS(XP_COUNTER_ID)
#undef XP_COUNTER_ID
    XP_COUNTER_COUNT
} xp_counter_t;

const char *xp_counter_name(xp_counter_t counter);
const char *xp_counter_meaning(xp_counter_t counter);

#endif
