/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_CALLGRAPHS_H
#define XP_SERVICES_CALLGRAPHS_H

#include "engine/callgraph/measure/graph_message.h"
#include "engine/collector/service.h"
#include "engine/trace/trace.h"

/* The collector's side of call graphs: it stores them, rolls them up and expires them. */

extern const xp_service_t xp_callgraph_service;

/** Takes a batch (batch.h). Replies, once they are durable, with an int: how many were new. */
#define XP_CALLGRAPH_ADD "callgraph_add"

/** Takes the id of a profile or an aggregate, and deletes it from the local store. */
#define XP_CALLGRAPH_DELETE "callgraph_delete"

/** Takes a batch of one profile, which replaces the one with its id in the local store. */
#define XP_CALLGRAPH_REPLACE "callgraph_replace"

/** Takes a set of labels that a reader called unprepared. */
#define XP_CALLGRAPH_PREPARE "callgraph_prepare"

/** Takes nothing: a reader found the store damaged. */
#define XP_CALLGRAPH_CHECK "callgraph_check"

/**
 * Store a graph from our own profiler, after xp_graph_finish(). XProfLabel's labels are added.
 * Call it on the collector's work thread only. Nothing that is passed is kept.
 * Failures are logged and counted here.
 */
apr_status_t xp_callgraph_keep(const xp_graph_t *graph, const xp_callgraph_request_t *request,
                               apr_pool_t *pool);

/* For erasure.c, on the work thread. */

/** Delete the call graphs of these traces from the local store. */
apr_status_t xp_callgraph_erase(const xp_trace_id_t *ids, size_t count, apr_pool_t *scratch);

/** Leave no byte of them in its files. */
apr_status_t xp_callgraph_purge(apr_pool_t *scratch);

#endif
