/* SPDX-License-Identifier: Apache-2.0 */
/* Begins and ends the recording of a PHP request. */
#include "engine/php/tracing/run.h"

#include <pthread.h>

#include <SAPI.h>

#include "engine/base/hot.h"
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
    &xp_stack_recorder,  &xp_sample_recorder,    &xp_request_data_recorder, &xp_result_recorder,
    &xp_stream_recorder, &xp_program_recorder,   &xp_activity_recorder,     &xp_query_recorder,
    &xp_mysql_recorder,  &xp_pdo_recorder,       &xp_pgsql_recorder,        &xp_sqlite_recorder,
    &xp_curl_recorder,   &xp_socket_recorder,    &xp_memcached_recorder,    &xp_wait_recorder,
    &xp_error_recorder,  &xp_exception_recorder, &xp_application_recorder,  &xp_growth_recorder,
    &xp_use_recorder,
};

#define RUN_RECORDERS(step)                                                                        \
    for (size_t i = 0; i < sizeof recorders / sizeof *recorders; i++) {                            \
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
    char id_text[XP_TRACE_ID_TEXT_SIZE];
    unsigned char buffer[XP_CHUNK_MAX_SIZE];
} worker;

const char *xp_php_trace_id(void)
{
    return xp_run.is_recording ? worker.id_text : NULL;
}

/* PHP reads a form before any extension hears of the request. That is no wait for a worker. */
static size_t read_body(char *buffer, size_t length)
{
    if (worker.body_read_us == 0 && !PG(modules_activated)) {
        worker.body_read_us = xp_run_now();
    }
    return worker.read_body(buffer, length);
}

static void open_journal(xp_segment_t *segment, const xp_trace_id_t *id, uint64_t start_us,
                         uint64_t now_us)
{
    if (worker.owner == 0) {
        worker.owner = xp_slot_owner_self();
    }
    uint32_t pid = xp_slot_owner_pid(worker.owner);
    xp_chunk_header_t header = {
        .id = *id,
        .run = pid << 10 | (worker.runs++ & 1023),
        .pid = pid,
        .start_us = start_us,
        .start_unix_us = xp_clock_wall_us() - (int64_t)(now_us - start_us),
    };

    xp_run = (xp_run_t){.httpd_slot = xp_slot_find_httpd(segment, id)};
    xp_journal_open(&xp_run.journal, segment, &header, worker.buffer, sizeof worker.buffer);
    xp_run.journal.claim = xp_slot_claim(segment, worker.owner, &header);
    if (xp_run.httpd_slot.slot) {
        atomic_fetch_add(&xp_run.httpd_slot.slot->php_runs, 1);
    }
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

static void request_start(void)
{
    xp_segment_t *segment = worker.is_installed ? xp_probe_segment() : NULL;
    const char *id_text = segment ? xp_probe_getenv("XPROF_TRACE_ID") : NULL;
    uint64_t body_read_us = worker.body_read_us;
    xp_trace_id_t id;

    xp_run.is_recording = false;
    worker.body_read_us = 0;
    if (!id_text || !xp_trace_id_parse(&id, id_text)) {
        return;
    }
    uint64_t now_us = xp_run_now();

    xp_resources_begin();
    memcpy(worker.id_text, id_text, sizeof worker.id_text - 1);
    open_journal(segment, &id, body_read_us != 0 ? body_read_us : now_us, now_us);
    write_run();
    xp_run.is_recording = true;
    RUN_RECORDERS(begin)
    xp_journal_publish(&xp_run.journal);
}

/* Extensions that shut down after this one may still run code: a session's save handler, say. */
static void request_end(void)
{
    if (xp_run.is_recording) {
        xp_resources_read_settings();
        xp_links_record();
    }
}

static void request_gone(void)
{
    xp_journal_t *journal = &xp_run.journal;

    worker.body_read_us = 0;
    if (!xp_run.is_recording) {
        return;
    }
    RUN_RECORDERS(end)
    xp_run.is_recording = false;

    uint64_t end_us = xp_run_now();
    bool is_slow =
        (end_us - journal->header.start_us) * XP_NS_PER_US >= xp_probe_settings()->slow_ns;

    xp_resources_write_end(end_us);
    if (!xp_journal_close(journal, xp_run.has_failed || is_slow ? XP_CHUNK_KEEP : 0)) {
        xp_count(journal->segment, XP_COUNTER_TRACE_RECORDS, 1);
    }
}

/* The request, its slot and its timer stay the parent's. */
static void leave_in_child(void)
{
    xp_run.is_recording = false;
    worker.owner = 0;
    xp_ticker_forget();
}

static void startup(void)
{
    /* Nothing reaches these from httpd, so they are left exactly as they are. */
    worker.is_installed =
        strcmp(sapi_module.name, "cli") != 0 && strcmp(sapi_module.name, "phpdbg") != 0;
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
    .request_end = request_end,
    .request_gone = request_gone,
    .shutdown = shut_down,
};
