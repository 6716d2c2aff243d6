/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/tracing/state.h"

#include "mod_xprof/request.h"
#include "mod_xprof/server.h"

static xp_redact_rules_t *rules;

static apr_status_t destroy_rules(void *data)
{
    rules = NULL;
    xp_redact_rules_destroy(data);
    return APR_SUCCESS;
}

void xp_tracing_secrets_child_init(apr_pool_t *pool)
{
    if (xp_server()) {
        rules = xp_redact_rules_create(xp_server()->settings);
        apr_pool_cleanup_register(pool, rules, destroy_rules, apr_pool_cleanup_null);
    }
}

void xp_tracing_learn_table(xp_secrets_t *secrets, const apr_table_t *table)
{
    const apr_array_header_t *entries = table ? apr_table_elts(table) : NULL;

    for (int i = 0; entries && i < entries->nelts; i++) {
        const apr_table_entry_t *entry = &APR_ARRAY_IDX(entries, i, apr_table_entry_t);

        if (entry->key && entry->val) {
            xp_secrets_learn_field(secrets,
                                   &(xp_field_t){XP_FIELD_HEADER, entry->key, strlen(entry->key),
                                                 entry->val, strlen(entry->val)});
        }
    }
}

xp_secrets_t *xp_request_secrets(request_rec *r)
{
    if (!xp_server()) {
        return NULL;
    }
    xp_request_trace_t *trace = xp_tracing_state(r);
    request_rec *origin = xp_request_first(r);

    if (!trace->secrets) {
        trace->secrets = apr_palloc(origin->pool, sizeof *trace->secrets);
        xp_secrets_init(trace->secrets, rules);
        xp_tracing_learn_table(trace->secrets, origin->headers_in);
        xp_tracing_learn_table(trace->secrets, r->subprocess_env);
        if (origin->unparsed_uri) {
            xp_secrets_learn_text(trace->secrets, origin->unparsed_uri,
                                  strlen(origin->unparsed_uri));
        }
    }
    return trace->secrets;
}
