/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_INGEST_H
#define XP_SERVICES_INGEST_H

#include "engine/collector/service.h"
#include "engine/trace/trace.h"

/**
 * Commits batches and enforces retention. A reader that meets damage sends its command
 * "store.check". List it before the services that hand it traces, so that it stops after them.
 */
extern const xp_service_t xp_store_service;

/**
 * Hand a finished trace to the store. Only the collector's work thread may call this.
 *
 * Nothing of the trace is referred to afterwards, so its pool may be cleared at once; the call
 * allocates from that pool. The trace joins the open batch, which is committed when it is large,
 * flushed, or the collector stops. A trace that cannot be stored is counted for
 * /api/health, so there is no failure to handle. A second trace of the same id is kept too.
 */
void xp_ingest_trace(xp_trace_t *trace);

/** Commit the open batch now. @return false if it held no trace */
bool xp_ingest_flush(void);

/** Commit, and call the store's `erase` or `purge` (store.h), if it has them. */
apr_status_t xp_ingest_erase(const xp_trace_id_t *ids, size_t count);
apr_status_t xp_ingest_purge(void);

#endif
