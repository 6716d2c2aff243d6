/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_DATABASE_H
#define XP_STORE_SQLITE_DATABASE_H

#include <stdbool.h>
#include <stdint.h>

#include <apr_pools.h>
#include <sqlite3.h>

/**
 * One connection to an SQLite file in the state directory, for one thread, closed with its pool.
 * Only the collector's work thread opens a writer: SQLite has had races between connections that
 * write and checkpoint at once.
 *
 * Failure is sticky. After the first, statements do nothing and yield no rows, so a caller runs a
 * series of them and then looks at xp_db_status() or xp_db_commit() once. The statuses are:
 *
 *   APR_TIMEUP      the reader's deadline passed     APR_ENOSPC    the disk is full
 *   XP_DB_DAMAGED   the file is not what we wrote    APR_EACCES    it cannot be opened or written
 *   XP_DB_TOO_NEW   a later release's schema         APR_EGENERAL  anything else
 *   XP_DB_LOG_HELD  a reader keeps the write-ahead log from being emptied, and it is full
 */
typedef struct xp_db_t xp_db_t;

#define XP_DB_DAMAGED APR_EINVAL
#define XP_DB_LOG_HELD APR_EBUSY
#define XP_DB_TOO_NEW APR_ENOTIMPL

typedef struct {
    const char *file; /* Such as "traces.db". */
    /** Script N takes the schema from version N to N + 1. Ends with NULL. Add, never change. */
    const char *const *migrations;
    bool durable; /* A commit survives a power cut too, not only the collector's death. */

    /** The log's room for one transaction is at least this, however small the store is. */
    uint64_t transaction_bytes;
} xp_schema_t;

/* Opening. */

/** A writer that is not connected yet: call xp_db_ready(). `max_bytes` includes the log. */
xp_db_t *xp_db_writer(const xp_schema_t *schema, const char *state_dir, uint64_t max_bytes,
                      apr_pool_t *pool);

/** What xp_db_ready() had to do. Anything but KEPT voids what the caller cached of the file. */
typedef enum {
    XP_DB_KEPT,
    XP_DB_OPENED,
    XP_DB_VANISHED,  /* The file was deleted or replaced under us. */
    XP_DB_SET_ASIDE, /* It was damaged, and is now FILE.damaged-TIME. */
} xp_db_change_t;

/**
 * Before each transaction: forget the last failure, and connect, create, migrate or set aside as
 * needed. It costs two stat() calls when all is well, and waits some seconds for readers if the
 * write-ahead log has no room left. Logs each new kind of failure once.
 * @param change set even on failure
 */
apr_status_t xp_db_ready(xp_db_change_t *change, xp_db_t *db);

/** Search the whole file for damage, which the next xp_db_ready() acts on. It can take seconds. */
void xp_db_check(xp_db_t *db);

/**
 * Between transactions: leave no byte of a deleted row in the file or its log. It reads the whole
 * file, and waits some seconds for readers.
 * @return XP_DB_LOG_HELD if a reader stays
 */
apr_status_t xp_db_scrub(xp_db_t *db);

/**
 * A reader that sees one snapshot until its pool is cleared, and fails past the deadline.
 * @param deadline_ns on xp_clock_now()'s clock
 * @return APR_ENOENT if nothing has been stored yet
 */
apr_status_t xp_db_reader(xp_db_t **reader, const xp_schema_t *schema, const char *state_dir,
                          uint64_t deadline_ns, apr_pool_t *pool);

/* Statements. */

/**
 * The statement for `sql`, prepared once per connection, reset, and bound to the arguments. Each
 * letter of `types` takes: i an int64_t (cast it), t a string, b a pointer and a size_t. Strings
 * and bytes must last while it runs. NULL after a failure, which xp_db_row() accepts.
 */
sqlite3_stmt *xp_db_query(xp_db_t *db, const char *sql, const char *types, ...);

/** Step. False at the end, and on failure. To leave rows unread, call sqlite3_reset(). */
bool xp_db_row(xp_db_t *db, sqlite3_stmt *statement);

/** Run a statement that gives no rows. @return how many it changed */
int64_t xp_db_run(xp_db_t *db, const char *sql, const char *types, ...);

/** The first column of the first row; 0 for NULL or no row. */
int64_t xp_db_number(xp_db_t *db, const char *sql, const char *types, ...);

int64_t xp_db_last_id(const xp_db_t *db);

void xp_db_begin(xp_db_t *db);

/** Commit, or roll back if anything failed. */
apr_status_t xp_db_commit(xp_db_t *db);

/* Failure. */

apr_status_t xp_db_status(const xp_db_t *db);

/** Record a failure of the caller's own, such as a blob that does not decode. */
void xp_db_fail(xp_db_t *db, apr_status_t status, const char *why);

/** Whether to stop: a failure, or the deadline, which this records. For loops outside SQLite. */
bool xp_db_must_stop(xp_db_t *db);

/** The last failure in words; "" once a commit has changed something since. */
const char *xp_db_problem(const xp_db_t *db);

/* Size. */

/** What deleting rows must bring down to xp_db_budget(). */
uint64_t xp_db_used_bytes(xp_db_t *db);

/** The writer's `max_bytes`, less room for the write-ahead log. */
uint64_t xp_db_budget(const xp_db_t *db);

/** Inside a transaction: give some free pages back, if the file is over budget or mostly free. */
void xp_db_shrink(xp_db_t *db);

/** The size of the file and its log on disk. Needs no connection. */
uint64_t xp_db_disk_bytes(const xp_schema_t *schema, const char *state_dir, apr_pool_t *scratch);

#endif
