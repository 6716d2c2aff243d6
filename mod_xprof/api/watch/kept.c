/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/watch/kept.h"

#include "engine/services/watching.h"
#include "engine/watch/incidents/evidence.h"
#include "engine/watch/records/files.h"
#include "mod_xprof/api/watch/watch_request.h"

#define STEP_NS (5 * XP_NS_PER_SECOND)

/* A server's incident may have a site's trace, so the trace itself says who may see it. */
static json_t *all_records(const xp_trace_request_t *traces)
{
    json_t *all;

    (void)xp_watch_records_read(&all, traces->config.state_dir, traces->request->pool);
    return all;
}

static bool has_example(const json_t *incident, const char *id)
{
    const json_t *examples = json_object_get(incident, "examples");

    for (size_t i = 0; i < json_array_size(examples); i++) {
        if (xp_record_has(json_array_get(examples, i), "", id)) {
            return true;
        }
    }
    return false;
}

xp_trace_t *xp_kept_trace(const xp_trace_request_t *traces, const xp_trace_id_t *id)
{
    const json_t *records = all_records(traces);
    char text[XP_TRACE_ID_TEXT_SIZE];
    const json_t *record;
    json_t *evidence;
    size_t i;

    xp_trace_id_format(text, id);
    json_array_foreach(records, i, record) {
        xp_trace_t *trace =
            has_example(record, text) &&
                    xp_watch_details(&evidence, traces->request, record) == APR_SUCCESS
                ? xp_evidence_trace(evidence, text, traces->pool)
                : NULL;

        if (trace != NULL && xp_sites_include(traces->request->sites, trace->vhost) &&
            trace->start_us >= traces->now_us - traces->config.max_age_us) {
            return trace;
        }
    }
    return NULL;
}

typedef struct {
    xp_subject_t subject;
    const xp_trace_t *trace;
    const xp_digest_t *digest;
} candidate_t;

static const apr_array_header_t *groups_of(xp_subject_t *subject)
{
    return ((candidate_t *)subject)->digest->groups;
}

static const xp_trace_t *trace_of(xp_subject_t *subject)
{
    return ((candidate_t *)subject)->trace;
}

static bool is_selected(const xp_trace_request_t *traces, xp_trace_t *trace)
{
    const xp_selection_t *selection = &traces->selection;

    if (trace == NULL) {
        return false;
    }
    const xp_digest_t *digest = xp_digest_derive(trace);
    candidate_t candidate = {{&digest->summary, groups_of, trace_of}, trace, digest};

    return trace->start_us >= selection->after_us && trace->start_us < selection->before_us &&
           (selection->origin == XP_ANY_ORIGIN || selection->origin == trace->origin) &&
           xp_sites_include(traces->request->sites, trace->vhost) &&
           xp_filter_matches(selection->filter, &candidate.subject);
}

static bool is_stored_and_selected(xp_trace_request_t *traces, const char *text)
{
    xp_trace_id_t id;
    xp_trace_t *trace;

    return xp_trace_id_parse(&id, text) &&
           xp_trace_request_reopen(traces, STEP_NS) == APR_SUCCESS &&
           traces->store->load(&trace, traces->reader, &id) == APR_SUCCESS &&
           is_selected(traces, trace);
}

/* @return whether anything was removed */
static bool clear_verdict(json_t *verdict, xp_trace_request_t *traces)
{
    json_t *changes = json_object_get(verdict, "changes");
    size_t count = json_array_size(changes);

    for (size_t i = count; i-- > 0;) {
        if (is_stored_and_selected(traces,
                                   xp_json_string_at(json_array_get(changes, i), "example"))) {
            json_array_remove(changes, i);
        }
    }
    return json_array_size(changes) < count;
}

/* @return how many of the examples match */
static size_t clear_evidence(json_t *evidence, const json_t *examples, xp_trace_request_t *traces)
{
    size_t matches = 0;

    for (size_t i = 0; i < json_array_size(examples); i++) {
        const char *id = xp_json_string_at(json_array_get(examples, i), "");
        xp_trace_t *kept = xp_evidence_trace(evidence, id, traces->pool);

        if (kept != NULL ? is_selected(traces, kept) : is_stored_and_selected(traces, id)) {
            json_object_del(json_object_get(evidence, "traces"), id);
            matches++;
        }
    }
    return matches;
}

static apr_status_t erase_from(const json_t *record, xp_trace_request_t *traces)
{
    xp_api_request_t *request = traces->request;
    const json_t *examples = json_object_get(record, "examples");
    json_t *details;
    apr_status_t rv = xp_watch_details(&details, request, record);

    if (rv != APR_SUCCESS) {
        return rv == APR_EINVAL ? APR_SUCCESS : rv;
    }
    size_t matches = clear_evidence(details, examples, traces);

    /* A site's owner may remove that site's traces from the server's incident, and no more. */
    bool is_whole = matches > 0 && matches == json_array_size(examples) &&
                    xp_sites_include(request->sites, xp_json_string_at(record, "vhost"));

    if ((matches == 0 && !clear_verdict(details, traces)) || (details == NULL && !is_whole)) {
        return APR_SUCCESS;
    }
    return xp_watch_call(NULL, request, XP_WATCH_ERASE_COMMAND,
                         xp_json_pack(request->pool, "{sO sO*}", "id",
                                      json_object_get(record, "id"), "details",
                                      is_whole ? NULL : details));
}

apr_status_t xp_kept_erase(xp_trace_request_t *traces)
{
    const json_t *records = all_records(traces);
    apr_status_t rv = APR_SUCCESS;

    for (size_t i = 0; i < json_array_size(records) && rv == APR_SUCCESS; i++) {
        const json_t *record = json_array_get(records, i);

        if (xp_record_has(record, "type", "incident") ||
            xp_record_has(record, "verdict", "worse") ||
            xp_record_has(record, "verdict", "better")) {
            rv = erase_from(record, traces);
        }
    }
    return rv;
}
