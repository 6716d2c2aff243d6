/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_JFR_H
#define XP_PROFILE_JFR_H

#include "engine/base/buffer.h"

/* Private to the JFR writer: the types of a recording, and how values are encoded. */

typedef enum {
    XP_JFR_METADATA = 0,
    XP_JFR_CONSTANT_POOLS = 1,
    XP_JFR_BOOLEAN = 4,
    XP_JFR_INT = 10,
    XP_JFR_LONG = 11,
    XP_JFR_STRING = 20,
    XP_JFR_CLASS,
    XP_JFR_THREAD,
    XP_JFR_FRAME_TYPE,
    XP_JFR_THREAD_STATE,
    XP_JFR_STACK_TRACE,
    XP_JFR_STACK_FRAME,
    XP_JFR_METHOD,
    XP_JFR_SYMBOL,
    XP_JFR_CLASS_LOADER,
    XP_JFR_PACKAGE,
    XP_JFR_EXECUTION_SAMPLE = 101,
    XP_JFR_ALLOCATION_SAMPLE,
    XP_JFR_MONITOR_ENTER,
    XP_JFR_TIMESTAMP = 201,
    XP_JFR_TIMESPAN,
    XP_JFR_DATA_AMOUNT,
} xp_jfr_type_t;

void xp_jfr_string(xp_buffer_t *out, const char *text);

/** Append `body` as a record, with its size before it, and empty `body`. */
void xp_jfr_record(xp_buffer_t *out, xp_buffer_t *body);

/** The record that declares every type's fields, in the order in which they are written. */
void xp_jfr_metadata(xp_buffer_t *out, apr_pool_t *scratch);

#endif
