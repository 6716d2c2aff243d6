/* SPDX-License-Identifier: Apache-2.0 */

/* The input is a filter. It also serves as a trace's URL, statement, error and file. */

#include <string.h>

#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/trace/filter/filter.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    xp_subject_t subject;
    const xp_trace_t *trace;
    const xp_digest_t *digest;
} in_memory_t;

static const apr_array_header_t *groups_of(xp_subject_t *subject)
{
    return ((in_memory_t *)subject)->digest->groups;
}

static const xp_trace_t *trace_of(xp_subject_t *subject)
{
    return ((in_memory_t *)subject)->trace;
}

static void check_is_text(const char *text)
{
    XP_FUZZ_CHECK(strcmp(xp_text_clean(text, strlen(text), xp_fuzz_pool()), text) == 0);
}

static in_memory_t make_subject(const char *text, size_t size)
{
    xp_trace_t *trace = xp_trace_create(xp_fuzz_pool());

    xp_trace_add_call(trace, XP_CALL_HTTP)->subject = text;
    xp_trace_add_call(trace, XP_CALL_OTHER)->subject = text;

    xp_trace_call_t *query = xp_trace_add_call(trace, XP_CALL_SQL);
    trace->url = trace->user = query->subject = text;
    xp_trace_add_error(trace)->message = text;
    trace->sapi = size % 3 == 0 ? "" : "cli";
    trace->script = "/srv/index.php";
    query->system = size % 2 == 0 ? "mysql" : "pgsql";
    query->stack = xp_trace_stack(trace, XP_STACK_NONE, xp_trace_frame(trace, "f", text, 1));
    xp_trace_add_pair(trace->get, size % 2 == 0 ? "rest_route" : "title", text);
    xp_trace_annotate(trace, "a", text, XP_ANNOTATION_NUMBER);

    const xp_digest_t *digest = xp_digest_derive(trace);
    check_is_text(digest->summary.endpoint);
    for (int i = 0; i < digest->groups->nelts; i++) {
        check_is_text(XP_AT(digest->groups, i, xp_group_t)->name);
    }
    return (in_memory_t){{&digest->summary, groups_of, trace_of}, trace, digest};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const xp_redact_rules_t *rules;
    apr_pool_t *pool = xp_fuzz_pool();
    const char *raw = xp_fuzz_string(data, size);
    const char *text = xp_text_clean(raw, strlen(raw), pool);
    in_memory_t one = make_subject(text, size);
    const xp_filter_t *filter;
    const xp_filter_t *opposite;
    xp_problem_t problem;

    rules = rules ? rules : xp_redact_rules_create(NULL);
    if (!xp_filter_parse(&filter, &problem, raw, rules, pool)) {
        XP_FUZZ_CHECK(problem.column >= 1 && problem.column <= size + 1);
        check_is_text(problem.message);
    } else if (xp_filter_parse(&opposite, &problem, apr_pstrcat(pool, "!(", raw, ")", NULL), rules,
                               pool)) {
        XP_FUZZ_CHECK(xp_filter_matches(filter, &one.subject) !=
                      xp_filter_matches(opposite, &one.subject));
    }

    /* Any text, once quoted, finds itself. */
    const char *quoted = apr_pstrcat(pool, "user = ", xp_filter_quote(text, pool), NULL);
    if (*text != '\0' && strlen(quoted) <= XP_FILTER_MAX_BYTES) {
        XP_FUZZ_CHECK(xp_filter_parse(&filter, &problem, quoted, rules, pool));
        XP_FUZZ_CHECK(xp_filter_matches(filter, &one.subject));
    }
    return 0;
}
