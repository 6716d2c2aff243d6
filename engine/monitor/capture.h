/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_CAPTURE_H
#define XP_MONITOR_CAPTURE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <apr_tables.h>

#include "engine/shm/layout.h"

#define XP_CAPTURE_MAX_LIMIT 1000
#define XP_CAPTURE_MAX_THRESHOLD_MS INT64_C(86400000)

/** The most bytes of one call's arguments and result together. A high limit leaves each less. */
#define XP_CAPTURE_MAX_TEXT 8192

/**
 * One monitor's captured calls, in the segment and nowhere else. Any worker may add; starting
 * and stopping need the global mutex.
 */
typedef struct {
    _Atomic uint64_t cursor; /* The capture's id, the places left and those taken, as one word. */
    _Atomic uint64_t last_claim_ns;
    _Atomic uint64_t threshold_ns;
    _Atomic uint32_t limit;
    _Atomic uint32_t earlier_items; /* Item ids continue from one capture to the next. */
    _Alignas(64) char items[256 * XP_KIB];
} xp_capture_t;

typedef struct {
    uint32_t id;
    uint32_t pid;
    uint32_t thread; /* 0 in a process of one thread. */
    uint64_t duration_ns;
    int64_t time_us;      /* Unix time at the call's end. */
    const char *trace_id; /* May be NULL. */
    const char *arguments;
    const char *result;
} xp_captured_call_t;

typedef struct {
    uint32_t id; /* 0 if the monitor never captured. */
    uint64_t threshold_ns;
    uint32_t limit;
    bool has_more;
    apr_array_header_t *calls; /* Of xp_captured_call_t. Their texts may be any bytes. */
} xp_capture_view_t;

/** Erase what was captured and begin anew. @param id not 0 */
void xp_capture_start(xp_capture_t *capture, uint32_t id, uint64_t threshold_ns, uint32_t limit);

/** @return false if the monitor never captured */
bool xp_capture_stop(xp_capture_t *capture);

/** The id of a capture that wants more calls, or 0. */
static inline uint32_t xp_capture_running(const xp_capture_t *capture)
{
    uint64_t cursor = atomic_load_explicit(&capture->cursor, memory_order_acquire);

    return (uint16_t)(cursor >> 16) ? (uint32_t)(cursor >> 32) : 0;
}

/** The room for one call's two texts, terminators included: from 192 to XP_CAPTURE_MAX_TEXT. */
size_t xp_capture_text_size(const xp_capture_t *capture);

/** Whether that capture still runs, and a call of this length belongs in it. */
bool xp_capture_wants(const xp_capture_t *capture, uint32_t id, uint64_t duration_ns);

/** Does nothing if that capture has ended meanwhile. The call's own id is ignored. */
void xp_capture_add(xp_capture_t *capture, uint32_t id, const xp_captured_call_t *call);

/** The calls whose id is above `offset`, in order. */
void xp_capture_read(xp_capture_view_t *view, const xp_capture_t *capture, int64_t offset,
                     apr_pool_t *pool);

#endif
