/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_RECORDS_FILES_H
#define XP_WATCH_RECORDS_FILES_H

#include "engine/base/bytes.h"
#include "engine/store/opensearch/cluster.h"

/*
 * The directory `watch` of the state directory. Each file is one zstd frame, and is replaced whole.
 *
 *   records    JSON: this server's records, and the fleet's as it last read them
 *   baselines  what the detector has learned
 *   releases   the directory, label and PHP version that each site had
 *   wordpress  JSON: the versions that each WordPress site had
 *   ID         JSON: the details of a record, which are a verdict or an incident's evidence. On a
 *              fleet the file waits here only until the cluster has it.
 */

const char *xp_watch_path(const char *state_dir, const char *name, apr_pool_t *pool);

apr_status_t xp_watch_file_write(const char *state_dir, const char *name, const xp_buffer_t *plain,
                                 apr_pool_t *scratch);

/** @return APR_ENOENT if there is none, or APR_EINVAL if it is damaged */
apr_status_t xp_watch_file_read(xp_bytes_t *plain, const char *state_dir, const char *name,
                                apr_pool_t *pool);

/* The same for JSON. The pool frees what is read, which is NULL on failure. */
apr_status_t xp_watch_json_write(const char *state_dir, const char *name, const json_t *value,
                                 apr_pool_t *scratch);
apr_status_t xp_watch_json_read(json_t **value, const char *state_dir, const char *name,
                                apr_pool_t *pool);

/** For the routes: all records, in one array. None is no failure. */
apr_status_t xp_watch_records_read(json_t **records, const char *state_dir, apr_pool_t *pool);

/** From the file, or else from the cluster if one is given. @return APR_ENOENT if there are none */
apr_status_t xp_watch_details_read(json_t **details, const char *state_dir, xp_cluster_t *cluster,
                                   const json_t *record, apr_pool_t *pool);

/** The name of a record's file. An id that comes from a file or a cluster cannot lead elsewhere. */
const char *xp_watch_details_name(const json_t *record);

#endif
