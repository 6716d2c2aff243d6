/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_WRITER_H
#define XP_STORE_SQLITE_TRACES_WRITER_H

#include "engine/store/store.h"

/* The writing half of xp_sqlite_store; see xp_store_t. */

xp_store_writer_t *xp_sqlite_open_writer(const xp_store_config_t *config, xp_store_losses_t *losses,
                                         apr_pool_t *pool);
bool xp_sqlite_add(xp_store_writer_t *handle, const xp_trace_t *trace, const xp_digest_t *digest);
void xp_sqlite_commit(xp_store_writer_t *handle, int64_t now_us, apr_pool_t *scratch);
void xp_sqlite_check(xp_store_writer_t *handle);
apr_status_t xp_sqlite_erase(xp_store_writer_t *handle, const xp_trace_id_t *ids, size_t count,
                             apr_pool_t *scratch);
apr_status_t xp_sqlite_purge(xp_store_writer_t *handle, apr_pool_t *scratch);
const char *xp_sqlite_problem(const xp_store_writer_t *handle);

#endif
