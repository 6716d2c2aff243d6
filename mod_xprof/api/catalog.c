/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/catalog.h"

#include <apr_strings.h>

#include "engine/monitor/callees.h"
#include "engine/monitor/completion.h"
#include "mod_xprof/api/mfa.h"
#include "mod_xprof/hook_table.h"

static apr_array_header_t *hook_queries(apr_pool_t *pool)
{
    const apr_array_header_t *hooks = xp_hook_names(pool);
    apr_array_header_t *queries = apr_array_make(pool, hooks->nelts, sizeof(const char *));

    for (int i = 0; i < hooks->nelts; i++) {
        const xp_hook_name_t *name = &APR_ARRAY_IDX(hooks, i, xp_hook_name_t);

        APR_ARRAY_PUSH(queries, const char *) =
            apr_pstrcat(pool, XP_MFA_HOOKS, name->module, ":", name->hook, NULL);
    }
    return queries;
}

int xp_api_funs(xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "query");
    json_t *matches = json_array();
    xp_completion_t completion;

    xp_complete(&completion, text != NULL ? text : "", xp_catalog_of(request->server->segment),
                hook_queries(request->pool), request->pool);
    for (int i = 0; i < completion.matches->nelts; i++) {
        const xp_match_t *match = &APR_ARRAY_IDX(completion.matches, i, xp_match_t);

        json_array_append_new(matches,
                              json_pack("{so so ss}", "expansion", xp_json_text(match->expansion),
                                        "label", xp_json_text(match->label), "kind", match->kind));
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{so so si}", "expansion", xp_json_text(completion.expansion),
                                   "matches", matches, "total", completion.total));
}

int xp_api_get_callees(xp_api_request_t *request)
{
    const apr_array_header_t *callees = NULL;
    json_t *reply;
    xp_mfa_t mfa;

    if (!xp_api_require_mfa(&mfa, request)) {
        return OK;
    }
    if (mfa.kind == XP_TARGET_REQUEST) {
        callees = hook_queries(request->pool);
    } else if (xp_mfa_is_php(&mfa)) {
        callees = xp_callees_of(xp_catalog_of(request->server->segment), &mfa, request->pool);
    }
    reply = json_array();
    for (int i = 0; callees != NULL && i < callees->nelts; i++) {
        json_array_append_new(reply, xp_json_text(APR_ARRAY_IDX(callees, i, const char *)));
    }
    return xp_reply_json(request, HTTP_OK, reply);
}
