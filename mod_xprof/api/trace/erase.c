/* SPDX-License-Identifier: Apache-2.0 */
/*
 * DELETE /api/traces. The handler finds the matches as a search would, and has them deleted a page
 * at a time. Then it has the collector purge the files. Every step is short and safe to repeat, so
 * the collector goes on storing traces meanwhile, and an interrupted erasure can be sent again.
 */
#include "mod_xprof/api/trace/routes.h"

#include <apr_fnmatch.h>
#include <apr_strings.h>

#include "engine/base/allowance.h"
#include "engine/base/hash.h"
#include "engine/services/erasure.h"
#include "engine/services/recording.h"
#include "mod_xprof/api/watch/kept.h"

#define STEP_NS (5 * XP_NS_PER_SECOND)
#define CLUSTER_WAIT_NS (30 * XP_NS_PER_SECOND)

/* The last step of a purge reads the whole file. */
#define COLLECTOR_WAIT apr_time_from_sec(600)

typedef struct {
    xp_trace_request_t traces;
    xp_trace_id_t page[XP_ERASE_MAX_IDS];
    uint64_t endpoints[XP_ERASE_MAX_IDS]; /* the hashes of those traces' */
    size_t page_length;
    int64_t count;
} erasure_t;

/* A misspelt `dry_run` or `before` must not erase more than was meant. */
static bool check_parameter_names(xp_api_request_t *request)
{
    static const char *const known[] = {"filter", "origin", "vhost",  "after",
                                        "before", "tz",     "dry_run"};
    const apr_array_header_t *given = apr_table_elts(request->params);

    for (int i = 0; i < given->nelts; i++) {
        const char *name = APR_ARRAY_IDX(given, i, apr_table_entry_t).key;
        bool is_known = false;

        for (size_t k = 0; k < sizeof known / sizeof *known; k++) {
            is_known |= strcmp(name, known[k]) == 0;
        }
        if (!is_known) {
            xp_reply_error(request, HTTP_BAD_REQUEST,
                           "Nothing was erased, because the parameter %.40s is unknown. Give "
                           "filter, and if need be vhost, origin, after, before, tz or dry_run.",
                           name);
            return false;
        }
    }
    return true;
}

static bool check_filter(const xp_trace_request_t *traces)
{
    xp_api_request_t *request = traces->request;
    const xp_filter_t *term = xp_filter_widened_term(traces->filter);

    if (traces->filter == NULL) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "Erasing needs a filter, such as http.clientip = 192.0.2.7.");
    } else if (term != NULL) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "Traces hold this value of %s%s only as %s, so the filter would erase other "
                       "people's traces too. Choose them by address, user or id.",
                       term->key->name, term->suffix,
                       xp_filter_quote(term->widened_to, request->pool));
    }
    return traces->filter != NULL && term == NULL;
}

static bool check_step(const erasure_t *erasure, apr_status_t rv)
{
    xp_api_request_t *request = erasure->traces.request;

    if (rv == APR_EBUSY) {
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "Erasing is not finished: the collector is held up, or another program, "
                       "such as a backup, keeps reading the store. Run it again.");
    } else if (rv != APR_SUCCESS) {
        xp_reply_failure(request, rv, "erasing, which must be run again");
    }
    return rv == APR_SUCCESS;
}

static apr_status_t ask_collector(erasure_t *erasure, const char *command, xp_bytes_t input)
{
    /* An open reader would keep the old pages in the store's log. */
    apr_pool_clear(erasure->traces.pool);
    return xp_allowance_may_wait()
               ? xp_collector_call(NULL, command, input, COLLECTOR_WAIT, erasure->traces.pool)
               : APR_TIMEUP;
}

/* Makes every request that has ended findable. */
static bool settle(erasure_t *erasure)
{
    xp_trace_request_t *traces = &erasure->traces;
    apr_status_t rv = ask_collector(erasure, XP_RECORD_FLUSH_COMMAND, (xp_bytes_t){"", 0});

    if (rv == APR_SUCCESS && traces->store->settle != NULL &&
        (rv = xp_trace_request_reopen(traces, CLUSTER_WAIT_NS)) == APR_SUCCESS) {
        rv = traces->store->settle(traces->reader);
    }
    return check_step(erasure, rv);
}

static bool add_to_page(xp_subject_t *subject, void *context)
{
    erasure_t *erasure = context;

    if (erasure->page_length == XP_ERASE_MAX_IDS) {
        return false;
    }
    erasure->endpoints[erasure->page_length] = xp_hash_text(subject->summary->endpoint, 0);
    erasure->page[erasure->page_length++] = subject->summary->id;
    return true;
}

static bool find_page(erasure_t *erasure, xp_scan_t *scan)
{
    xp_trace_request_t *traces = &erasure->traces;
    xp_cursor_t before = scan->cursor;

    erasure->page_length = 0;
    if (!xp_trace_request_check(traces, xp_trace_request_reopen(traces, STEP_NS))) {
        return false;
    }
    apr_status_t rv = traces->store->scan(traces->reader, scan);
    bool has_advanced = scan->cursor.is_set && (scan->cursor.value != before.value ||
                                                scan->cursor.tie_breaker != before.tie_breaker);

    if (!xp_trace_request_check(traces, rv == APR_TIMEUP && has_advanced ? APR_SUCCESS : rv)) {
        return false;
    }
    if (scan->incomplete) {
        xp_reply_error(traces->request, HTTP_SERVICE_UNAVAILABLE,
                       "A part of the store cannot be read, so not every match can be found. Run "
                       "this again when all of the cluster's shards answer.");
    }
    return !scan->incomplete;
}

static bool delete_page(erasure_t *erasure)
{
    xp_trace_request_t *traces = &erasure->traces;
    apr_status_t rv = ask_collector(
        erasure, XP_FORGET_COMMAND,
        (xp_bytes_t){erasure->endpoints, erasure->page_length * sizeof *erasure->endpoints});

    if (rv == APR_SUCCESS) {
        rv = ask_collector(
            erasure, XP_ERASE_COMMAND,
            (xp_bytes_t){erasure->page, erasure->page_length * sizeof *erasure->page});
    }
    if (rv == APR_SUCCESS && traces->store->erase_remotely != NULL &&
        (rv = xp_trace_request_reopen(traces, CLUSTER_WAIT_NS)) == APR_SUCCESS) {
        rv = traces->store->erase_remotely(traces->reader, erasure->page, erasure->page_length);
    }
    return check_step(erasure, rv);
}

static bool visit_matches(erasure_t *erasure, bool is_dry_run)
{
    xp_scan_t scan = {.selection = erasure->traces.selection,
                      .wanted = XP_ERASE_MAX_IDS,
                      .visit = add_to_page,
                      .context = erasure};

    do {
        if (!find_page(erasure, &scan) ||
            (!is_dry_run && erasure->page_length > 0 && !delete_page(erasure))) {
            return false;
        }
        erasure->count += (int64_t)erasure->page_length;
    } while (scan.cursor.is_set &&
             check_step(erasure, xp_allowance_may_wait() ? APR_SUCCESS : APR_TIMEUP));
    return !scan.cursor.is_set;
}

static bool purge(erasure_t *erasure)
{
    apr_status_t rv;

    do {
        rv = ask_collector(erasure, XP_PURGE_COMMAND, (xp_bytes_t){"", 0});
    } while (rv == APR_INCOMPLETE);
    return check_step(erasure, rv);
}

/* Files with traces that no search reaches. They may be worth salvaging, so they are only named. */
static json_t *list_unsearched_files(const xp_trace_request_t *traces)
{
    const struct {
        const char *folder;
        const char *pattern;
    } places[] = {{"", traces->config.cluster != NULL ? "traces.db*" : "traces.db.damaged-*"},
                  {"outbox-traces/", "*.damaged"}};
    apr_pool_t *pool = traces->pool;
    json_t *files = json_array();

    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *folder = places[i].folder;
        apr_array_header_t *names;

        if (apr_match_glob(
                apr_pstrcat(pool, traces->config.state_dir, "/", folder, places[i].pattern, NULL),
                &names, pool) != APR_SUCCESS) {
            continue;
        }
        for (int k = 0; k < names->nelts; k++) {
            json_array_append_new(files, xp_json_text(apr_pstrcat(
                                             pool, folder, APR_ARRAY_IDX(names, k, char *), NULL)));
        }
    }
    return files;
}

int xp_api_trace_erase(xp_api_request_t *request)
{
    erasure_t *erasure = apr_pcalloc(request->pool, sizeof *erasure);
    xp_trace_request_t *traces = &erasure->traces;
    const char *origin = xp_api_param(request, "origin");
    bool is_dry_run = xp_api_flag(request, "dry_run");

    /* A person's jobs are theirs too. */
    if (origin == NULL || origin[0] == '\0') {
        apr_table_setn(request->params, "origin", "all");
    }
    if (!check_parameter_names(request) || !xp_trace_request_open(traces, request) ||
        !check_filter(traces)) {
        return OK;
    }
    /* A cluster hides expired traces for up to a day before it deletes them. */
    traces->config.max_age_us = traces->now_us;
    if (!settle(erasure) || (!is_dry_run && !check_step(erasure, xp_kept_erase(traces))) ||
        !visit_matches(erasure, is_dry_run) || (!is_dry_run && !purge(erasure))) {
        return OK;
    }
    json_t *reply =
        json_pack("{sI}", is_dry_run ? "matches" : "deleted", (json_int_t)erasure->count);
    json_t *files = list_unsearched_files(traces);

    if (json_array_size(files) > 0) {
        json_object_set(reply, "unsearched_files", files);
    }
    json_decref(files);
    if (!is_dry_run) {
        /* Not the filter, which names the person. */
        ap_log_rerror(APLOG_MARK, APLOG_NOTICE, 0, request->r, "erased %" APR_INT64_T_FMT " traces",
                      erasure->count);
    }
    return xp_trace_request_reply(traces, reply);
}
