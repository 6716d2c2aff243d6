/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_TRACING_STATE_H
#define XP_MOD_XPROF_TRACING_STATE_H

#include "mod_xprof/tracing.h"

#include "engine/trace/journal/slots.h"

#define XP_MAX_PHASE_MARKS 16

/** What is kept on a client's request until it is logged. */
typedef struct xp_request_trace_t {
    xp_trace_id_t id;
    char id_text[XP_TRACE_ID_TEXT_SIZE];
    bool is_on;
    bool is_decided; /* later sections no longer change is_on and share */
    bool is_running; /* a handler other than the static one has begun */
    bool is_logged;
    uint8_t handler; /* xp_handler_t */
    uint8_t mark_count;
    uint32_t share;
    uint64_t start_us; /* 0 until xp_tracing_start_us() is first asked */
    xp_slot_claim_t claim;
    xp_secrets_t *secrets;

    /* When each phase after the reading began. */
    uint8_t phases[XP_MAX_PHASE_MARKS];
    uint64_t marks_us[XP_MAX_PHASE_MARKS];
} xp_request_trace_t;

/* tracing.c */

/** The state of the client's first request, made at first use. */
xp_request_trace_t *xp_tracing_state(request_rec *r);

/** When the request's first line was read, on the monotonic clock. */
uint64_t xp_tracing_start_us(xp_request_trace_t *trace, const request_rec *origin);

/* secrets.c */

void xp_tracing_secrets_child_init(apr_pool_t *pool);

void xp_tracing_learn_table(xp_secrets_t *secrets, const apr_table_t *table);

/* journal.c */

/** Take a slot and show the request in it. */
void xp_tracing_announce(xp_request_trace_t *trace, request_rec *origin, uint64_t owner);

/** Send httpd's half of the trace, and free the slot. @param flags of its last chunk */
void xp_tracing_send(xp_request_trace_t *trace, request_rec *origin, uint64_t owner,
                     uint64_t end_us, uint16_t flags);

#endif
