/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/propagation.h"

#include "engine/base/ascii.h"
#include "engine/base/hash.h"
#include "engine/php/tracing/trace_id.h"
#include "engine/protocol/url.h"

static struct {
    xp_traceparent_t parent;
    char state[XP_MAX_TRACESTATE + 1];
    uint32_t last_number;
} run;

bool xp_propagation_is_own(const char *line, size_t length)
{
    /* curl reads "name;" as a header without a value. */
    return xp_starts_with(line, length, "traceparent:") ||
           xp_starts_with(line, length, "traceparent;") ||
           xp_starts_with(line, length, "tracestate:");
}

static bool is_listed(const char *url)
{
    const xp_settings_t *settings = xp_probe_settings();

    for (uint32_t i = 0; i < settings->propagate_count; i++) {
        if (xp_url_has_host(url, settings->propagate[i])) {
            return true;
        }
    }
    return false;
}

bool xp_propagation_make(xp_propagation_t *headers, const char *url)
{
    char span_id[XP_SPAN_ID_SIZE];

    if (!xp_run.is_recording || !is_listed(url)) {
        return false;
    }
    headers->span_id = xp_span_id_make(xp_php_trace_id(), ++run.last_number);
    xp_span_id_format(span_id, headers->span_id);
    slprintf(headers->parent, sizeof headers->parent, "traceparent: 00-%s-%s-0%d",
             run.parent.trace_id, span_id, run.parent.is_sampled);
    slprintf(headers->state, sizeof headers->state, "%s%s", run.state[0] ? "tracestate: " : "",
             run.state);
    return true;
}

void xp_propagation_record(const xp_pending_call_t *call, uint64_t span_id)
{
    if (span_id != 0 && call->key != 0) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_SPAN_ID, call->key, span_id);
        xp_journal_string(&xp_run.journal, run.parent.trace_id);
        xp_journal_publish(&xp_run.journal);
    }
}

static void begin(void)
{
    if (!xp_propagation_is_on()) {
        return;
    }
    const char *state = xp_probe_getenv("HTTP_TRACESTATE");
    bool has_parent = xp_traceparent_read(&run.parent, xp_probe_getenv("HTTP_TRACEPARENT"));

    if (!has_parent) {
        run.parent = (xp_traceparent_t){.is_sampled = true};
        strlcpy(run.parent.trace_id, xp_php_trace_id(), sizeof run.parent.trace_id);
    }
    strlcpy(run.state, has_parent && xp_tracestate_is_valid(state) ? state : "", sizeof run.state);

    /* A request may have several runs, whose calls must not share numbers. */
    run.last_number = (uint32_t)xp_hash_text("", xp_run.journal.header.run);
}

const xp_recorder_t xp_propagation_recorder = {.begin = begin};
