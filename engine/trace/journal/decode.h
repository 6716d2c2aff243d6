/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_DECODE_H
#define XP_TRACE_JOURNAL_DECODE_H

#include "engine/trace/journal/event.h"

typedef struct {
    xp_trace_t *trace;
    xp_stack_t stack; /* where an unfinished run of PHP was last seen */
    bool in_php;      /* a run of PHP is unfinished */
    bool awaits_fpm;  /* httpd's handler is FastCGI, and no worker has begun */
} xp_decoded_t;

/**
 * Join the journals of one request into its trace. The chunks may hold any bytes, any may be
 * missing, and they must outlive the trace, whose strings point into them.
 * @param chunks at least one
 * @param now_us the end of whatever is unfinished, unless httpd saw the request end
 */
xp_decoded_t xp_record_decode(const xp_chunk_t *chunks, uint64_t now_us, apr_pool_t *pool);

/** The name of an xp_phase_t, or NULL. */
const char *xp_phase_name(uint64_t phase);

#endif
