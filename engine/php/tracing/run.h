/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_RUN_H
#define XP_PHP_TRACING_RUN_H

#include "engine/php/core/probe.h"
#include "engine/php/values/secrets.h"
#include "engine/trace/journal/journal.h"

/*
 * PHP's half of a trace. Everything in this directory runs on PHP's own thread, but for the
 * ticker. A fatal error can jump out of any call into PHP, so nothing that must be finished or
 * freed lives on the C stack, and no event is left half written across such a call.
 */

/* Past this, a run records only its fatal error and its totals. */
#define XP_RUN_MAX_BYTES (2 * XP_MIB)

typedef struct {
    bool is_recording; /* Every hook looks at this first. */
    bool has_failed;   /* by a fatal error */
    uint32_t last_key;
    xp_slot_claim_t httpd_slot;
    xp_journal_t journal;
} xp_run_t;

extern xp_run_t xp_run;

static inline uint64_t xp_run_now(void)
{
    return xp_clock_now() / XP_NS_PER_US;
}

static inline bool xp_run_has_room(void)
{
    return xp_journal_size(&xp_run.journal) < XP_RUN_MAX_BYTES;
}

/** One thing that is recorded. Any member may be NULL. */
typedef struct {
    void (*startup)(void); /* MINIT */
    void (*install)(void); /* once every extension is loaded */
    void (*begin)(void);   /* only for a request that is recorded */
    void (*end)(void);     /* the same; no PHP code can run any more */
    void (*uninstall)(void);
} xp_recorder_t;

extern const xp_recorder_t xp_activity_recorder;
extern const xp_recorder_t xp_application_recorder;
extern const xp_recorder_t xp_curl_recorder;
extern const xp_recorder_t xp_error_recorder;
extern const xp_recorder_t xp_exception_recorder;
extern const xp_recorder_t xp_growth_recorder;
extern const xp_recorder_t xp_memcached_recorder;
extern const xp_recorder_t xp_mysql_recorder;
extern const xp_recorder_t xp_pdo_recorder;
extern const xp_recorder_t xp_pgsql_recorder;
extern const xp_recorder_t xp_program_recorder;
extern const xp_recorder_t xp_query_recorder;
extern const xp_recorder_t xp_request_data_recorder;
extern const xp_recorder_t xp_result_recorder;
extern const xp_recorder_t xp_sample_recorder;
extern const xp_recorder_t xp_socket_recorder;
extern const xp_recorder_t xp_sqlite_recorder;
extern const xp_recorder_t xp_stack_recorder;
extern const xp_recorder_t xp_stream_recorder;
extern const xp_recorder_t xp_use_recorder;
extern const xp_recorder_t xp_wait_recorder;

#endif
