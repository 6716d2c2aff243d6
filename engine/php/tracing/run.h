/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_RUN_H
#define XP_PHP_TRACING_RUN_H

#include "engine/php/core/probe.h"
#include "engine/php/tracing/resources.h"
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
    bool is_job;       /* or a command: httpd writes no journal for it */
    bool is_failed_job;
    bool has_request_data;
    uint32_t last_key;
    xp_slot_claim_t httpd_slot;
    xp_journal_t journal;
    xp_resources_t resources;
    char id_text[XP_TRACE_ID_TEXT_SIZE];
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

/*
 * Runs that have no request: see jobs/jobs.h. A request's own run begins and ends by itself.
 */

typedef struct {
    bool is_command;
    const char *name;    /* redacted */
    const char *command; /* the command line, redacted; "" in a request */
} xp_job_t;

typedef struct {
    int exit_code;
    uint32_t share;       /* the chance to be kept, if it is neither slow nor failed */
    uint64_t heap_before; /* in use when the worker's previous job ended */
    uint64_t heap_after;
} xp_job_end_t;

/** There must be a segment, and no run that is being recorded. */
void xp_run_begin_job(const xp_job_t *job);

/** Does nothing unless the current run is a job's or a command's. */
void xp_run_end_job(const xp_job_end_t *end);

/** End the current run, if any, so that no trace comes of it. */
void xp_run_discard(void);

/** Set the current run aside for a job, which it shows as a span. One run can be set aside. */
void xp_run_suspend(const char *job_name);

bool xp_run_is_suspended(void);

/** Go on recording the run that was set aside, if any. */
void xp_run_resume(void);

/** Make that run the current one only to end it, when PHP code can no longer run. */
void xp_run_restore(void);

/**
 * One thing that is recorded. Any member may be NULL. Around a job, `end` and `begin` are called
 * in mid-request, and more than once for one journal.
 */
typedef struct {
    void (*startup)(void);    /* MINIT */
    void (*install)(void);    /* once every extension is loaded */
    void (*begin)(void);      /* only for a request that is recorded */
    void (*script_end)(void); /* the same; the application's variables still exist */
    void (*end)(void);        /* the same; no PHP code can run any more */
    void (*uninstall)(void);
} xp_recorder_t;

extern const xp_recorder_t xp_activity_recorder;
extern const xp_recorder_t xp_application_recorder;
extern const xp_recorder_t xp_caught_recorder;
extern const xp_recorder_t xp_curl_recorder;
extern const xp_recorder_t xp_error_recorder;
extern const xp_recorder_t xp_exception_recorder;
extern const xp_recorder_t xp_fact_recorder;
extern const xp_recorder_t xp_growth_recorder;
extern const xp_recorder_t xp_memcached_recorder;
extern const xp_recorder_t xp_mysql_recorder;
extern const xp_recorder_t xp_pdo_recorder;
extern const xp_recorder_t xp_pgsql_recorder;
extern const xp_recorder_t xp_program_recorder;
extern const xp_recorder_t xp_propagation_recorder;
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
