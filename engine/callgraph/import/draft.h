/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_DRAFT_H
#define XP_CALLGRAPH_IMPORT_DRAFT_H

#include "engine/callgraph/graph.h"
#include "engine/callgraph/import/tokenizer.h"

/* The parts of the reader (reader.h), which work on one record at a time. */

#define XP_DRAFT_MAX_EDGES 500000

/** A record while it is read. */
typedef struct {
    xp_tokenizer_t *tokenizer;
    xp_graph_t *graph;
    xp_graph_t *spare; /* Repairs rebuild the graph here, and swap the two. */
    apr_pool_t *pool;

    /* From the envelope. */
    const char *id; /* Or NULL. */
    const char *labels;
    int64_t time; /* Or 0. */

    /* The first error in the content. Unlike a syntax error, it lets the next record be read. */
    const char *flaw;
    const char *flaw_at;
} xp_draft_t;

/** Note a flaw at a token, unless there is one already. The format is APR's. */
void xp_draft_flaw(xp_draft_t *draft, const xp_token_t *token, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** Stop the tokenizer, because the graph cannot grow. @return false */
bool xp_draft_overflow(xp_draft_t *draft);

/** Add a cost to an edge of the graph. @return false after xp_draft_overflow() */
bool xp_draft_add(xp_draft_t *draft, uint32_t caller, uint32_t callee, const xp_cost_t *cost);

/** Whether the array that was just opened is a list of records, rather than one. */
bool xp_envelope_is_list(const xp_token_t *array, const xp_tokenizer_t *tokenizer);

/** Read a record that was just opened, in whatever envelope, and repair its graph. */
void xp_envelope_read(xp_draft_t *draft, xp_token_t *record);

/** The metric that a key names, or -1. */
int xp_entries_metric(const xp_token_t *key);

/** Whether a pair is one of xhprof_sample_disable(): a time and a stack. */
bool xp_entries_is_sample(const xp_token_t *key, const xp_token_t *value);

/** Read a map of "caller==>callee" to metrics, or of times to stacks. */
void xp_entries_read(xp_draft_t *draft, xp_token_t *map);

/** Read Buggregator's list of {caller, callee, cost}. */
void xp_entries_read_edges(xp_draft_t *draft, xp_token_t *list);

/** Mend what profilers get wrong, as docs/call-graphs.md lists. The graph must not be empty. */
void xp_repair(xp_draft_t *draft);

#endif
