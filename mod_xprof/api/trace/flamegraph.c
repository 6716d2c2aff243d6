/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

#include <apr_strings.h>

#include "engine/trace/totals/merge.h"
#include "mod_xprof/api/profile_reply.h"
#include "mod_xprof/api/trace/trace_request.h"

static bool read_options(xp_output_options_t *options, xp_call_t *call)
{
    *options = (xp_output_options_t){.output = XP_OUTPUT_HTML};

    const char *message = xp_call_output_options(options, call);
    if (message != NULL) {
        xp_reply_error(call, HTTP_BAD_REQUEST, "%s", message);
    }
    return message == NULL;
}

int xp_api_trace_profile(xp_call_t *call)
{
    xp_output_options_t options;
    xp_inquiry_t inquiry;
    xp_trace_t *trace;
    char id[XP_TRACE_ID_TEXT_SIZE];

    if (!read_options(&options, call) || !xp_inquiry_open(&inquiry, call) ||
        !xp_inquiry_load(&trace, &inquiry)) {
        return OK;
    }
    xp_profile_t *profile = xp_merge_timeline(trace, call->pool);
    xp_profile_describe(profile)->title =
        apr_pstrcat(call->pool, trace->method, " ", trace->url, NULL);
    xp_trace_id_format(id, &trace->id);
    apr_pool_destroy(inquiry.pool);
    return xp_reply_profile_as(call, profile, &options,
                               apr_pstrcat(call->pool, "trace-", id, NULL));
}

static bool wants_comparison(const xp_call_t *call)
{
    return xp_call_param(call, "base_filter") != NULL ||
           xp_call_param(call, "base_after") != NULL || xp_call_param(call, "base_before") != NULL;
}

/* With one bound given, the other is open: `after=T&base_before=T` compares across T. */
static bool select_base(xp_selection_t *base, const xp_inquiry_t *inquiry)
{
    *base = inquiry->selection;
    if (xp_call_param(inquiry->call, "base_after") != NULL ||
        xp_call_param(inquiry->call, "base_before") != NULL) {
        base->after_us = 0;
        base->before_us = XP_NO_END_US;
    }
    return xp_inquiry_select(base, inquiry, "base_");
}

static bool merge(xp_profile_t *profile, const xp_inquiry_t *inquiry,
                  const xp_selection_t *selection, const char *count_header)
{
    xp_call_t *call = inquiry->call;

    if (!xp_inquiry_check(inquiry, inquiry->store->merge(profile, inquiry->reader, selection))) {
        return false;
    }
    apr_table_setn(
        call->r->headers_out, count_header,
        apr_psprintf(call->pool, "%" APR_UINT64_T_FMT, xp_profile_info(profile)->requests));
    return true;
}

int xp_api_flamegraph(xp_call_t *call)
{
    xp_profile_t *profile = xp_merge_create(call->pool);
    xp_output_options_t options;
    xp_selection_t base_selection;
    xp_inquiry_t inquiry;

    if (!read_options(&options, call) || !xp_inquiry_open(&inquiry, call) ||
        !select_base(&base_selection, &inquiry) ||
        !merge(profile, &inquiry, &inquiry.selection, "X-Requests")) {
        return OK;
    }
    if (wants_comparison(call)) {
        xp_profile_t *base = xp_merge_create(inquiry.pool);

        if (!merge(base, &inquiry, &base_selection, "X-Base-Requests")) {
            return OK;
        }
        xp_profile_compare(profile, base, inquiry.pool);
    }
    apr_pool_destroy(inquiry.pool);
    return xp_reply_profile_as(call, profile, &options, "flamegraph");
}
