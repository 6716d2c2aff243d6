/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/jobs/jobs.h"

#include <pthread.h>

#include <SAPI.h>
#include <zend_observer.h>

#include "engine/php/core/attachment.h"
#include "engine/php/core/command.h"
#include "engine/php/jobs/markers.h"
#include "engine/php/jobs/pcntl.h"
#include "engine/php/patching/mode.h"
#include "engine/php/tracing/errors.h"
#include "engine/php/tracing/run.h"
#include "engine/php/tracing/ticker.h"
#include "engine/php/values/command_line.h"

#define NAME_LIMIT 200
#define COMMAND_LIMIT 2048
#define FATAL_ERRORS (E_ERROR | E_CORE_ERROR | E_COMPILE_ERROR | E_PARSE)

/*
 * Past this many jobs in one second, a worker keeps ever fewer of those that are quick and succeed.
 * Otherwise one worker could fill the ring that requests need too.
 */
#define JOBS_KEPT_PER_SECOND 1000

static struct {
    bool is_open;
    bool has_failed;
    const zend_execute_data *frame;
} job;

static struct {
    bool is_worker;
    bool is_child; /* Its exit code may be a message to its parent, and so is no failure. */
    bool is_traced_request;
    size_t heap; /* in use when the last job ended; 0 before the first */
    uint64_t second;
    uint64_t jobs_in_second;
} process;

/* Redacted once, and again when the settings change. */
static struct {
    uint64_t settings_hash;
    char name[NAME_LIMIT];
    char line[COMMAND_LIMIT];
} command;

static void describe_command(void)
{
    xp_text_t text;

    if (command.settings_hash != xp_probe_settings_hash()) {
        command.settings_hash = xp_probe_settings_hash();
        xp_text_init(&text, command.name, sizeof command.name);
        xp_command_line_write_name(&text, xp_php_secrets());
        xp_text_init(&text, command.line, sizeof command.line);
        xp_command_line_write(&text, xp_php_secrets());
    }
}

static bool may_record(void)
{
    return xp_probe_segment() &&
           (xp_is_command() ? !xp_probe_settings()->is_tracing_off : process.is_traced_request);
}

static void begin_afresh(void)
{
    xp_run_discard();
    xp_php_secrets_forget();
    xp_probe_begin_work();
}

static void begin_command(void)
{
    if (may_record()) {
        describe_command();
        xp_run_begin_job(&(xp_job_t){true, command.name, command.line});
    }
}

static uint32_t share_to_keep(void)
{
    uint64_t second = xp_clock_coarse() / XP_NS_PER_SECOND;

    process.jobs_in_second = second == process.second ? process.jobs_in_second + 1 : 1;
    process.second = second;
    return (uint32_t)MIN(XP_SHARE_ALL,
                         (uint64_t)XP_SHARE_ALL * JOBS_KEPT_PER_SECOND / process.jobs_in_second);
}

static void end_job_run(int exit_code)
{
    size_t heap = zend_memory_usage(false);

    xp_run_end_job(&(xp_job_end_t){exit_code, share_to_keep(), process.heap, heap});
    process.heap = heap;
}

void xp_job_become_worker(void)
{
    if (xp_is_command() && !xp_command_ban() && !job.is_open && !process.is_worker) {
        process.is_worker = true;
        xp_run_discard();
        xp_probe_end_work();
    }
}

void xp_job_begin(const char *name, size_t length, const zend_execute_data *frame)
{
    int saved_errno = errno;
    char redacted[NAME_LIMIT];
    xp_text_t text;

    if (job.is_open || xp_command_ban()) {
        return;
    }
    job.is_open = true;
    job.has_failed = false;
    job.frame = frame;

    /* A suspended trace needs its segment and its secrets to stay as they are. */
    if (xp_is_command() && !xp_run.is_recording && !xp_run_is_suspended()) {
        begin_afresh();
    }
    if (may_record()) {
        if (xp_is_command()) {
            describe_command();
        }
        xp_text_init(&text, redacted, sizeof redacted);
        xp_redact_text(&text, xp_php_secrets(), name, length);
        name = redacted[0] != '\0' ? redacted : "(unnamed)";
        process.heap = process.heap != 0 ? process.heap : zend_memory_usage(false);
        xp_run_suspend(name);
        xp_run_begin_job(&(xp_job_t){false, name, command.line});
    }
    errno = saved_errno;
}

bool xp_job_is_at(const zend_execute_data *frame)
{
    return job.is_open && job.frame == frame;
}

void xp_job_end(bool has_failed, zend_object *exception)
{
    int saved_errno = errno;

    if (!job.is_open) {
        return;
    }
    job.is_open = false;
    if (exception && xp_run.is_recording) {
        xp_exception_record_job_failure(exception);
    }
    end_job_run(has_failed || job.has_failed);
    xp_run_resume();
    if (process.is_worker) {
        xp_probe_end_work();
    }
    errno = saved_errno;
}

PHP_FUNCTION(xprof_job_start)
{
    zend_string *name;

    (void)return_value;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &name) != SUCCESS) {
        return;
    }
    if (xp_job_is_at(NULL)) {
        xp_job_end(false, NULL);
    }
    xp_job_become_worker();
    xp_job_begin(ZSTR_VAL(name), ZSTR_LEN(name), NULL);
}

PHP_FUNCTION(xprof_job_end)
{
    bool has_failed = false;

    (void)return_value;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "|b", &has_failed) != SUCCESS) {
        return;
    }
    job.has_failed |= has_failed;
    if (xp_job_is_at(NULL)) {
        xp_job_end(has_failed, NULL);
    }
}

void xp_job_note_unmarked(void)
{
    static const char advice[] =
        "Its jobs are all in this one trace, because the probe cannot see where each begins. Call "
        "xprof_job_start() and xprof_job_end() around each job, or allow patching. ";

    if (xp_run.is_recording && !job.is_open && xp_run_has_room()) {
        xp_journal_event(&xp_run.journal, XP_EVENT_JOB_PROBLEM, NULL, 0);

        xp_text_t text = xp_journal_open_text(&xp_run.journal, COMMAND_LIMIT);
        xp_text_add(&text, advice);
        xp_text_add(&text, xp_mode_reason());
        xp_journal_close_text(&xp_run.journal, &text);
        xp_journal_publish(&xp_run.journal);
    }
}

const char *xp_job_why_unrecorded(void)
{
    if (!xp_probe_segment()) {
        return xp_attachment_problem();
    }
    return may_record() ? NULL : "httpd has XProfTrace Off.";
}

/* End whatever is open, innermost first. No PHP code need be able to run. */
static void end_all(int exit_code)
{
    if (job.is_open) {
        job.is_open = false;
        end_job_run(exit_code != 0 ? exit_code : job.has_failed);
    }
    if (xp_is_command()) {
        xp_run_restore();
        xp_run_end_job(&(xp_job_end_t){.exit_code = exit_code, .share = XP_SHARE_ALL});
    }
}

void xp_job_stop_recording(void)
{
    end_all(0);
    process.is_worker = true;
    xp_ticker_stop();
    xp_attachment_leave();
}

static void trace_failure_of_idle_worker(void)
{
    if (process.is_worker && !job.is_open) {
        process.is_worker = false;
        begin_afresh();
        begin_command();
    }
}

static void on_error(int type, zend_string *file, uint32_t line, zend_string *message)
{
    (void)file;
    (void)line;
    (void)message;
    if (type & FATAL_ERRORS) {
        trace_failure_of_idle_worker();
    }
}

static void request_start(void)
{
    job.is_open = false;
    process.heap = 0;
    process.is_traced_request = xp_run.is_recording;
    if (xp_is_command()) {
        begin_command();
        xp_markers_find_preloaded();
    }
}

static void request_end(void)
{
    if (!xp_is_command()) {
        return;
    }
    /* PHP defines STDIN before it runs a script, and not for `php -l`, `php -i` and the like. */
    if (!zend_hash_str_exists(EG(zend_constants), ZEND_STRL("STDIN"))) {
        xp_run_discard();
    } else if (EG(exit_status) != 0 && !process.is_child) {
        trace_failure_of_idle_worker();
    }
}

static void request_gone(void)
{
    end_all(EG(exit_status) & 255);
    xp_markers_forget_job();
}

/* The parent's job and command stay the parent's. */
static void leave_in_child(void)
{
    job.is_open = false;
    process.is_worker = xp_is_command();
    process.is_child = true;
    process.heap = 0;
}

static void startup(void)
{
    pthread_atfork(NULL, NULL, leave_in_child);
    xp_markers_startup();
}

static void post_startup(void)
{
    if (xp_is_command()) {
        xp_pcntl_install();
    }
}

const xp_part_t xp_jobs_part = {
    .startup = startup,
    .post_startup = post_startup,
    .request_start = request_start,
    .file_compiled = xp_markers_find_in,
    .request_end = request_end,
    .request_gone = request_gone,
    .shutdown = xp_pcntl_uninstall,
};

static void watch_for_fatal_errors(void)
{
    if (xp_is_command()) {
        zend_observer_error_register(on_error);
    }
}

const xp_part_t xp_worker_failure_part = {.startup = watch_for_fatal_errors};
