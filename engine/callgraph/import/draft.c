/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/draft.h"

#include <apr_general.h>
#include <apr_strings.h>

void xp_draft_flaw(xp_draft_t *draft, const xp_token_t *token, const char *format, ...)
{
    va_list arguments;

    if (!draft->flaw) {
        va_start(arguments, format);
        draft->flaw = apr_pvsprintf(draft->pool, format, arguments);
        va_end(arguments);
        draft->flaw_at = token->start;
    }
}

bool xp_draft_overflow(xp_draft_t *draft)
{
    return xp_tokenize_fail(
        draft->tokenizer, XP_TOKENIZE_OVER_LIMIT,
        "the profile has more than " APR_STRINGIFY(XP_DRAFT_MAX_EDGES) " edges");
}

bool xp_draft_add(xp_draft_t *draft, uint32_t caller, uint32_t callee, const xp_cost_t *cost)
{
    uint32_t known = draft->graph->edge_count;
    xp_edge_t *edge = xp_graph_edge(draft->graph, caller, callee);

    if (!edge || draft->graph->edge_count > XP_DRAFT_MAX_EDGES) {
        return xp_draft_overflow(draft);
    }
    if (draft->graph->edge_count > known) {
        edge->cost = *cost;
    } else {
        xp_cost_include(&edge->cost, cost);
    }
    return true;
}
