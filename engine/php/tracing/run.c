/* SPDX-License-Identifier: Apache-2.0 */
/* Begins and ends the recording of a PHP request. */
#include "engine/php/tracing/run.h"

#include <arpa/inet.h>
#include <pthread.h>

#include <SAPI.h>
#include <apr_general.h>

#include "engine/base/hot.h"
#include "engine/php/tracing/activity.h"
#include "engine/php/tracing/trace_id.h"
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/links.h"
#include "engine/php/tracing/resources.h"
#include "engine/php/tracing/samples.h"
#include "engine/php/tracing/ticker.h"

#define PATH_LIMIT 1024

xp_run_t xp_run XP_HOT_DATA;

/* Results, streams and programs come before activities, whose totals they add to at a run's end. */
static const xp_recorder_t *const recorders[] = {
    &xp_stack_recorder,     &xp_sample_recorder,      &xp_result_recorder,
    &xp_stream_recorder,    &xp_program_recorder,     &xp_activity_recorder,
    &xp_query_recorder,     &xp_mysql_recorder,       &xp_pdo_recorder,
    &xp_pgsql_recorder,     &xp_sqlite_recorder,      &xp_curl_recorder,
    &xp_socket_recorder,    &xp_memcached_recorder,   &xp_wait_recorder,
    &xp_caught_recorder,    &xp_fact_recorder,        &xp_error_recorder,
    &xp_exception_recorder, &xp_application_recorder, &xp_growth_recorder,
    &xp_use_recorder,       &xp_propagation_recorder,
};

#define RUN_RECORDERS(step)                                                                        \
    XP_UNROLLED for (size_t i = 0; i < sizeof recorders / sizeof *recorders; i++)                  \
    {                                                                                              \
        if (recorders[i]->step) {                                                                  \
            recorders[i]->step();                                                                  \
        }                                                                                          \
    }

static struct {
    bool is_installed;
    uint64_t owner; /* 0 until this process first needs it */
    uint32_t runs;
    uint64_t body_read_us; /* when PHP began to read this request's body, or 0 */
    size_t (*read_body)(char *buffer, size_t length);
    char site[XP_SLOT_SITE_SIZE]; /* the request's, for its jobs */
    bool is_open;                 /* xp_run has a journal that has not been closed */
    bool is_forked;               /* The recorders still hold a run of the parent process. */
    unsigned char buffers[2][XP_CHUNK_MAX_SIZE]; /* the second is for a job inside another run */
} worker;

/* The run of a request or a command, while one of its jobs is recorded. */
static struct {
    bool is_set;
    xp_run_t run;
    xp_pending_call_t span;
} suspended;

const char *xp_php_trace_id(void)
{
    return xp_run.is_recording ? xp_run.id_text : NULL;
}

/* PHP reads a form before any extension hears of the request. That is no wait for a worker. */
static size_t read_body(char *buffer, size_t length)
{
    if (worker.body_read_us == 0 && !PG(modules_activated)) {
        worker.body_read_us = xp_run_now();
    }
    return worker.read_body(buffer, length);
}

static void open_run(const xp_trace_id_t *id, uint64_t start_us, uint64_t now_us, bool is_job)
{
    xp_segment_t *segment = xp_probe_segment();

    if (worker.owner == 0) {
        worker.owner = xp_slot_owner_self();
    }
    uint32_t pid = xp_slot_owner_pid(worker.owner);
    xp_chunk_header_t header = {
        .id = *id,
        .run = pid << 10 | (worker.runs++ & 1023),
        .pid = pid,
        .flags = is_job ? XP_CHUNK_JOB : 0,
        .start_us = start_us,
        .start_unix_us = xp_clock_wall_us() - (int64_t)(now_us - start_us),
    };

    xp_run = (xp_run_t){.is_job = is_job};
    worker.is_open = true;
    xp_resources_begin();
    xp_trace_id_format(xp_run.id_text, id);
    xp_journal_open(&xp_run.journal, segment, &header, worker.buffers[suspended.is_set],
                    XP_CHUNK_MAX_SIZE);
    xp_run.journal.keeps_copies = true;
    xp_run.journal.claim = xp_slot_claim(segment, worker.owner, &header);
}

static void write_run(void)
{
    xp_journal_t *journal = &xp_run.journal;
    const char *script = SG(request_info).path_translated;
    const char *problem = xp_ticker_start();

    XP_JOURNAL(journal, XP_EVENT_RUN, xp_samples_interval_us(), xp_resources_memory_limit());
    xp_journal_string(journal, sapi_module.name);
    xp_journal_string(journal, PHP_VERSION);
    xp_journal_bytes(journal, script, script ? strlen(script) : 0, PATH_LIMIT);
    xp_journal_string(journal, problem);
}

static void start_recorders(void)
{
    xp_run.is_recording = true;
    RUN_RECORDERS(begin)
    xp_journal_publish(&xp_run.journal);
}

static void stop_recorders(void)
{
    if (xp_run.is_recording) {
        RUN_RECORDERS(end)
        xp_run.is_recording = false;
    }
}

/* Unlike the other recorders, this one runs once for a request, however many jobs it has. */
static void begin_request_data(void)
{
    xp_run.has_request_data = true;
    xp_request_data_recorder.begin();
}

/* What must be read while the application's variables and settings still exist. */
static void read_application(void)
{
    if (xp_run.is_recording) {
        xp_resources_read_settings();
        RUN_RECORDERS(script_end)
        xp_links_record();
    }
}

/* @param flags for the last chunk, besides XP_CHUNK_KEEP */
static void close_run(uint16_t flags)
{
    xp_journal_t *journal = &xp_run.journal;

    stop_recorders();
    if (xp_run.has_request_data) {
        xp_request_data_recorder.end();
    }
    uint64_t end_us = xp_run_now();
    bool is_slow =
        (end_us - journal->header.start_us) * XP_NS_PER_US >= xp_probe_settings()->slow_ns;

    flags |= xp_run.has_failed || xp_run.is_failed_job || is_slow ? XP_CHUNK_KEEP : 0;
    worker.is_open = false;
    xp_resources_write_end(end_us);
    if (xp_run.is_job && flags == 0) {
        xp_journal_abandon(journal);
    } else if (!xp_journal_close(journal, flags)) {
        xp_count(journal->segment, XP_COUNTER_TRACE_RECORDS, 1);
    }
}

static void request_start(void)
{
    bool has_segment = worker.is_installed && xp_probe_segment();
    const char *id_text = has_segment ? xp_probe_getenv("XPROF_TRACE_ID") : NULL;
    uint64_t body_read_us = worker.body_read_us;
    xp_trace_id_t id;

    xp_run.is_recording = worker.is_open = suspended.is_set = false;
    worker.body_read_us = 0;
    if (!id_text || !xp_trace_id_parse(&id, id_text)) {
        return;
    }
    uint64_t now_us = xp_run_now();

    open_run(&id, body_read_us != 0 ? body_read_us : now_us, now_us, false);
    xp_run.httpd_slot = xp_slot_find_httpd(xp_probe_segment(), &id);
    worker.site[0] = '\0';
    if (xp_run.httpd_slot.slot) {
        atomic_fetch_add(&xp_run.httpd_slot.slot->php_runs, 1);
        memcpy(worker.site, xp_run.httpd_slot.slot->site, sizeof worker.site - 1);
    }
    write_run();
    begin_request_data();
    start_recorders();
}

static void request_gone(void)
{
    worker.body_read_us = 0;
    xp_run_restore();
    if (worker.is_open) {
        close_run(0);
    }
}

/* Four bytes of Unix time and twelve random ones, like the ids that httpd makes. */
static xp_trace_id_t new_id(void)
{
    uint32_t seconds = htonl((uint32_t)time(NULL));
    xp_trace_id_t id = {{0}};

    (void)apr_generate_random_bytes(id.bytes, sizeof id.bytes);
    memcpy(id.bytes, &seconds, sizeof seconds);
    return id;
}

void xp_run_begin_job(const xp_job_t *job)
{
    xp_journal_t *journal = &xp_run.journal;
    xp_slot_claim_t httpd_slot = suspended.is_set ? suspended.run.httpd_slot : (xp_slot_claim_t){0};
    xp_trace_id_t id = new_id();
    uint64_t now_us = xp_run_now();

    open_run(&id, now_us, now_us, true);
    xp_run.httpd_slot = httpd_slot; /* The job may find a secret that the request's URL holds. */
    XP_JOURNAL(journal, XP_EVENT_JOB, job->is_command);
    xp_journal_string(journal, job->name);
    xp_journal_bytes(journal, job->command, strlen(job->command), XP_PAIR_VALUE_LIMIT);
    xp_journal_string(journal, worker.site);
    write_run();
    if (job->is_command) {
        begin_request_data();
    }
    start_recorders();
}

void xp_run_end_job(const xp_job_end_t *end)
{
    if (!worker.is_open || !xp_run.is_job) {
        return;
    }
    if (EG(current_execute_data)) {
        read_application();
    }
    xp_run.is_failed_job = end->exit_code != 0;
    XP_JOURNAL(&xp_run.journal, XP_EVENT_JOB_END, (uint64_t)end->exit_code, end->share,
               end->heap_before, end->heap_after);
    close_run(xp_trace_id_is_in_share(&xp_run.journal.header.id, end->share) ? XP_CHUNK_SELECTED
                                                                             : 0);
}

void xp_run_discard(void)
{
    if (worker.is_forked) {
        /* The recorders clear their state as they end. What they write must reach no trace. */
        worker.is_forked = false;
        xp_run.journal = (xp_journal_t){.buffer = worker.buffers[0], .size = XP_CHUNK_MAX_SIZE};
        RUN_RECORDERS(end)
    }
    xp_run_restore();
    if (worker.is_open) {
        stop_recorders();
        worker.is_open = false;
        xp_journal_abandon(&xp_run.journal);
    }
}

static void describe_job(const xp_pending_call_t *span, void *name)
{
    xp_activity_write(span, false);
    xp_journal_string(&xp_run.journal, name);
}

void xp_run_suspend(const char *job_name)
{
    if (!xp_run.is_recording) {
        return;
    }
    read_application();

    /* The client has its response, so the job is no part of the request. */
    if (!xp_run.is_job && !xp_lease_slot(&xp_run.httpd_slot)) {
        close_run(0);
        return;
    }
    xp_activity_begin(&suspended.span, XP_CALL_CUSTOM, 0, describe_job, (void *)job_name);
    stop_recorders();
    suspended.run = xp_run;
    suspended.is_set = true;
    worker.is_open = false;
}

bool xp_run_is_suspended(void)
{
    return suspended.is_set;
}

void xp_run_restore(void)
{
    if (!suspended.is_set) {
        return;
    }
    suspended.is_set = false;
    xp_run = suspended.run;
    worker.is_open = true;
    if (suspended.span.key != 0) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_END, suspended.span.key,
                   xp_run_now() - suspended.span.start_us);
    }
}

void xp_run_resume(void)
{
    /* Each resumption renews the recorders' own limits, so the journal's limit must end them. */
    if (suspended.is_set && xp_journal_size(&suspended.run.journal) < XP_RUN_MAX_BYTES) {
        xp_run_restore();
        start_recorders();
    }
}

/* The runs, their slots and the timer stay the parent's. */
static void leave_in_child(void)
{
    worker.is_forked |= xp_run.is_recording;
    xp_run.is_recording = worker.is_open = suspended.is_set = false;
    worker.owner = 0;
    xp_ticker_forget();
}

static void startup(void)
{
    /* A debugger's session is neither a request nor a command. */
    worker.is_installed = strcmp(sapi_module.name, "phpdbg") != 0;
    if (worker.is_installed) {
        (void)xp_slot_owner_self(); /* Before a pool's chroot hides /proc. */
        pthread_atfork(NULL, NULL, leave_in_child);
        RUN_RECORDERS(startup)
    }
}

static void post_startup(void)
{
    if (!worker.is_installed) {
        return;
    }
    worker.read_body = sapi_module.read_post;
    if (worker.read_body) {
        sapi_module.read_post = read_body;
    }
    xp_resources_install();
    xp_request_data_recorder.install();
    RUN_RECORDERS(install)
}

static void shut_down(void)
{
    if (!worker.is_installed) {
        return;
    }
    /* PHP may be stopped in mid-request. The collector finishes what the slot holds. */
    xp_run.is_recording = false;
    xp_ticker_stop();
    RUN_RECORDERS(uninstall)
    xp_request_data_recorder.uninstall();
    xp_builtins_restore();
    if (sapi_module.read_post == read_body) {
        sapi_module.read_post = worker.read_body;
    }
    worker.is_installed = false;
}

const xp_part_t xp_tracing_part = {
    .startup = startup,
    .post_startup = post_startup,
    .request_start = request_start,
    /* Extensions that shut down after this one may still run code: a session's handler, say. */
    .request_end = read_application,
    .request_gone = request_gone,
    .shutdown = shut_down,
};
