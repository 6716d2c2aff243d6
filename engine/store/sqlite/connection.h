/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_CONNECTION_H
#define XP_STORE_SQLITE_CONNECTION_H

#include <sys/types.h>

#include <apr_hash.h>

#include "engine/store/sqlite/database.h"

/* Private to database.c, which runs statements, and connection.c and scrub.c, which mind the file.
 */

#define XP_DB_PAGE_BYTES 4096

struct xp_db_t {
    const xp_schema_t *schema;
    const char *directory;
    const char *path;
    uint64_t max_bytes;
    uint64_t deadline_ns; /* 0 for none */

    sqlite3 *handle; /* NULL while not connected */
    dev_t device;
    ino_t inode;
    apr_pool_t *connection_pool;
    apr_hash_t *statements;
    int64_t changes_at_begin;
    unsigned idle_commits; /* in a row, that changed nothing */
    bool has_shrunk;       /* The file on disk follows at the next checkpoint. */
    bool is_log_held;      /* Waiting for the readers of a full log has failed once. */

    apr_status_t status;
    apr_status_t logged;
    char problem[256];
};

/** Record SQLite's result, if it is a failure. @return whether all is well so far */
bool xp_db_note(xp_db_t *db, int result);

/** Run any number of statements without caching them. */
void xp_db_script(xp_db_t *db, const char *sql);

/** Zero the file's unused bytes. The caller holds the write lock, and the log is empty. */
void xp_db_scrub_pages(xp_db_t *db);

#endif
