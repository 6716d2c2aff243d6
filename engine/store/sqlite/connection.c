/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/connection.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>

#include "engine/base/allowance.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"

enum {
    MIN_LOG_PAGES = 16,
    MAX_LOG_PAGES = 1024,
    IDLE_COMMITS = 2,
    SHRINK_PAGES = 2048,
    BUSY_MS = 1000,
    READERS_WAIT_MS = 8000, /* Longer than a read of traces, and shorter than a stall. */
    STEPS_PER_DEADLINE_CHECK = 20000,
};

static void disconnect(xp_db_t *db)
{
    sqlite3_stmt *statement;

    if (db->handle == NULL) {
        return;
    }
    while ((statement = sqlite3_next_stmt(db->handle, NULL)) != NULL) {
        sqlite3_finalize(statement);
    }
    sqlite3_close(db->handle);
    db->handle = NULL;
}

/* Closing would copy the log into a damaged file, or delete the log of the file's successor. */
static void abandon(xp_db_t *db)
{
    if (db->handle != NULL) {
        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    disconnect(db);
}

static apr_status_t release(void *db)
{
    disconnect(db);
    return APR_SUCCESS;
}

static xp_db_t *create(const xp_schema_t *schema, const char *state_dir, apr_pool_t *pool)
{
    xp_db_t *db = apr_pcalloc(pool, sizeof *db);

    db->schema = schema;
    db->directory = apr_pstrdup(pool, state_dir);
    db->path = apr_pstrcat(pool, state_dir, "/", schema->file, NULL);
    apr_pool_create(&db->connection_pool, pool);
    apr_pool_cleanup_register(pool, db, release, apr_pool_cleanup_null);
    return db;
}

static bool open_file(xp_db_t *db, int flags)
{
    apr_pool_clear(db->connection_pool);
    db->statements = apr_hash_make(db->connection_pool);
    if (!xp_db_note(db,
                    sqlite3_open_v2(db->path, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL))) {
        return false;
    }
    sqlite3_busy_timeout(db->handle, BUSY_MS);
    /* The site's code can write the file, so its views and triggers get no say. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    xp_db_script(db, "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY");
    return db->status == APR_SUCCESS;
}

static int64_t latest_version(const xp_schema_t *schema)
{
    int64_t version = 0;

    while (schema->migrations[version] != NULL) {
        version++;
    }
    return version;
}

static int64_t read_version(xp_db_t *db)
{
    int64_t version = xp_db_number(db, "PRAGMA user_version", "");

    if (version > latest_version(db->schema)) {
        xp_db_fail(db, XP_DB_TOO_NEW, "a later release of mod_xprof wrote it");
    } else if (version < 0) {
        xp_db_fail(db, XP_DB_DAMAGED, "its schema version is negative");
    }
    return version;
}

static int is_overdue(void *db)
{
    return !xp_allowance_may_compute(((const xp_db_t *)db)->deadline_ns);
}

apr_status_t xp_db_reader(xp_db_t **reader, const xp_schema_t *schema, const char *state_dir,
                          uint64_t deadline_ns, apr_pool_t *pool)
{
    xp_db_t *db = create(schema, state_dir, pool);

    *reader = db;
    db->deadline_ns = deadline_ns;
    if (access(db->path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        return APR_ENOENT;
    }
    if (open_file(db, SQLITE_OPEN_READONLY)) {
        sqlite3_progress_handler(db->handle, STEPS_PER_DEADLINE_CHECK, is_overdue, db);
        xp_db_run(db, "BEGIN", "");

        int64_t version = read_version(db);
        if (version == 0) {
            xp_db_fail(db, APR_ENOENT, "it is empty");
        } else if (version < latest_version(schema)) {
            xp_db_fail(db, APR_EAGAIN, "the collector has yet to upgrade it");
        }
    }
    return db->status;
}

xp_db_t *xp_db_writer(const xp_schema_t *schema, const char *state_dir, uint64_t max_bytes,
                      apr_pool_t *pool)
{
    xp_db_t *db = create(schema, state_dir, pool);

    db->max_bytes = max_bytes;
    return db;
}

static uint64_t log_pages(const xp_db_t *db)
{
    uint64_t pages = db->max_bytes / 16 / XP_DB_PAGE_BYTES;

    return pages < MIN_LOG_PAGES ? MIN_LOG_PAGES : pages > MAX_LOG_PAGES ? MAX_LOG_PAGES : pages;
}

static uint64_t transaction_bytes(const xp_db_t *db)
{
    uint64_t half_log = log_pages(db) * XP_DB_PAGE_BYTES / 2;

    return half_log > db->schema->transaction_bytes ? half_log : db->schema->transaction_bytes;
}

static void migrate(xp_db_t *db, int64_t version)
{
    xp_db_begin(db);
    if (version == 0 && xp_db_number(db, "SELECT count(*) FROM sqlite_master", "") != 0) {
        xp_db_fail(db, XP_DB_DAMAGED, "it is another program's database");
    }
    for (; db->status == APR_SUCCESS && db->schema->migrations[version] != NULL; version++) {
        xp_db_script(db, db->schema->migrations[version]);
    }
    xp_db_script(db, apr_psprintf(db->connection_pool, "PRAGMA user_version = %d", (int)version));
    xp_db_commit(db);
}

static void connect_writer(xp_db_t *db)
{
    struct stat file;

    (void)mkdir(db->directory, 0750);
    if (open_file(db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)) {
        int64_t version = read_version(db);

        if (version == 0) {
            xp_db_script(db, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL");
        }
        xp_db_script(db, apr_psprintf(db->connection_pool,
                                      "PRAGMA journal_mode = WAL; PRAGMA synchronous = %s;"
                                      "PRAGMA cache_size = -8192; PRAGMA secure_delete = FAST;"
                                      "PRAGMA wal_autocheckpoint = %d;"
                                      "PRAGMA journal_size_limit = %d",
                                      db->schema->durable ? "FULL" : "NORMAL", (int)log_pages(db),
                                      (int)log_pages(db) * XP_DB_PAGE_BYTES));
        if (db->status == APR_SUCCESS && version < latest_version(db->schema)) {
            migrate(db, version);
        }
    }
    if (db->status == APR_SUCCESS && stat(db->path, &file) == 0) {
        db->device = file.st_dev;
        db->inode = file.st_ino;
        db->problem[0] = '\0';
    } else {
        xp_db_fail(db, APR_EACCES, "it vanished");
        abandon(db);
    }
}

static bool has_vanished(const xp_db_t *db)
{
    struct stat file;

    if (stat(db->path, &file) != 0) {
        return errno == ENOENT || errno == ENOTDIR;
    }
    return file.st_dev != db->device || file.st_ino != db->inode;
}

/* Move or remove the files that SQLite keeps beside a database: a successor must not adopt them. */
static void clear_companions(const xp_db_t *db, const char *new_path)
{
    apr_pool_t *pool = db->connection_pool;
    const char *log = apr_pstrcat(pool, db->path, "-wal", NULL);

    if (new_path != NULL) {
        (void)rename(log, apr_pstrcat(pool, new_path, "-wal", NULL));
    } else {
        (void)unlink(log);
    }
    (void)unlink(apr_pstrcat(pool, db->path, "-shm", NULL));
}

static bool set_aside(xp_db_t *db)
{
    const char *new_path = apr_psprintf(db->connection_pool, "%s.damaged-%" APR_INT64_T_FMT,
                                        db->path, xp_clock_wall_us());

    abandon(db);
    if (rename(db->path, new_path) != 0) {
        return false;
    }
    clear_companions(db, new_path);
    xp_log(XP_LOG_ERROR, 0, "%s is damaged (%s); it is kept as %s, and a new one begun", db->path,
           db->problem, new_path);
    return true;
}

static void log_failure(xp_db_t *db)
{
    if (db->status != APR_SUCCESS && db->status != db->logged) {
        xp_log(XP_LOG_ERROR, 0, "cannot write %s: %s", db->path, db->problem);
        db->logged = db->status;
    }
}

static uint64_t size_of(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
}

static uint64_t log_bytes(const xp_db_t *db)
{
    return size_of(sqlite3_filename_wal(sqlite3_db_filename(db->handle, "main")));
}

/** Copy the log into the file and cut it to nothing, once no reader needs it. */
static bool empty_log(xp_db_t *db, int wait_ms)
{
    sqlite3_busy_timeout(db->handle, wait_ms);
    db->has_shrunk = sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                               NULL) == SQLITE_BUSY;
    sqlite3_busy_timeout(db->handle, BUSY_MS);
    return !db->has_shrunk;
}

/*
 * SQLite reuses the log only at a moment when nobody reads it, which never comes while readers
 * overlap and writes go on. So when the log has used up its room, writing waits for the readers.
 * One that stays, such as a backup, makes writes fail until it leaves, rather than fill the disk.
 */
static void keep_log_small(xp_db_t *db)
{
    uint64_t log = log_bytes(db);
    uint64_t usual = log_pages(db) * XP_DB_PAGE_BYTES;
    bool is_full = log > usual && size_of(db->path) + log + transaction_bytes(db) > db->max_bytes;

    if (is_full && !empty_log(db, db->is_log_held ? 0 : READERS_WAIT_MS)) {
        db->is_log_held = true;
        xp_db_fail(db, XP_DB_LOG_HELD,
                   "a program keeps reading the store, so its write-ahead log has filled the room "
                   "that XProfRetention gives");
        return;
    }
    if (db->is_log_held) {
        db->is_log_held = false;
        db->problem[0] = '\0';
    }
    /* SQLite cuts the files down only as more is written, which an idle store would wait for. */
    if (db->has_shrunk || log > (db->idle_commits >= IDLE_COMMITS ? 0 : 4 * usual)) {
        (void)empty_log(db, 0);
    }
}

apr_status_t xp_db_ready(xp_db_change_t *change, xp_db_t *db)
{
    *change = XP_DB_KEPT;
    if (db->handle != NULL && has_vanished(db)) {
        xp_log(XP_LOG_ERROR, 0, "%s was deleted or replaced; going on with a new one", db->path);
        abandon(db);
        clear_companions(db, NULL);
        *change = XP_DB_VANISHED;
    } else if (db->handle != NULL && db->status == XP_DB_DAMAGED) {
        *change = set_aside(db) ? XP_DB_SET_ASIDE : XP_DB_OPENED;
    } else {
        log_failure(db);
        /* SQLite falls back to reading a file that it cannot write, and never looks again. */
        if (db->status == APR_EACCES) {
            disconnect(db);
        }
    }
    db->status = APR_SUCCESS;
    if (db->handle == NULL) {
        *change = *change == XP_DB_KEPT ? XP_DB_OPENED : *change;
        connect_writer(db);
        if (db->status == XP_DB_DAMAGED && set_aside(db)) {
            *change = XP_DB_SET_ASIDE;
            db->status = APR_SUCCESS;
            connect_writer(db);
        }
        log_failure(db);
    } else {
        keep_log_small(db);
    }
    return db->status;
}

void xp_db_check(xp_db_t *db)
{
    if (db->handle == NULL) {
        return;
    }
    /* A new connection, because this one's cache may hold the pages as they should be. */
    abandon(db);
    connect_writer(db);

    sqlite3_stmt *check = xp_db_query(db, "PRAGMA quick_check(1)", "");
    if (xp_db_row(db, check)) {
        const char *verdict = (const char *)sqlite3_column_text(check, 0);

        if (verdict != NULL && strcmp(verdict, "ok") != 0) {
            xp_db_fail(db, XP_DB_DAMAGED, "it fails SQLite's integrity check");
        }
        sqlite3_reset(check);
    }
}

apr_status_t xp_db_scrub(xp_db_t *db)
{
    if (db->handle == NULL || db->status != APR_SUCCESS) {
        return xp_db_commit(db);
    }
    (void)empty_log(db, READERS_WAIT_MS);
    xp_db_begin(db);

    bool is_log_empty = log_bytes(db) == 0;
    if (is_log_empty) {
        xp_db_scrub_pages(db);
    }
    xp_db_commit(db);
    /* The cached pages still have the old bytes, and would bring them back when next written. */
    sqlite3_db_release_memory(db->handle);
    return db->status == APR_SUCCESS && !is_log_empty ? XP_DB_LOG_HELD : db->status;
}

uint64_t xp_db_used_bytes(xp_db_t *db)
{
    int64_t pages = xp_db_number(db, "PRAGMA page_count", "");

    return (uint64_t)(pages - xp_db_number(db, "PRAGMA freelist_count", "")) * XP_DB_PAGE_BYTES;
}

uint64_t xp_db_budget(const xp_db_t *db)
{
    /* The log overshoots its usual size by one transaction, and further while readers need it. */
    uint64_t log = log_pages(db) * XP_DB_PAGE_BYTES * 3 / 2 + transaction_bytes(db);
    uint64_t room = log > db->max_bytes / 16 ? log : db->max_bytes / 16;

    return db->max_bytes > 2 * room ? db->max_bytes - room : db->max_bytes / 2;
}

void xp_db_shrink(xp_db_t *db)
{
    int64_t pages = xp_db_number(db, "PRAGMA page_count", "");
    int64_t free_pages = xp_db_number(db, "PRAGMA freelist_count", "");
    int64_t excess = pages - (int64_t)(xp_db_budget(db) / XP_DB_PAGE_BYTES);
    char sql[64];

    if (free_pages > pages / 2) {
        excess = free_pages;
    }
    if (free_pages > 0 && excess > 0) {
        snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%d)",
                 excess < SHRINK_PAGES ? (int)excess : SHRINK_PAGES);
        xp_db_script(db, sql);
        db->has_shrunk = true;
    }
}

uint64_t xp_db_disk_bytes(const xp_schema_t *schema, const char *state_dir, apr_pool_t *scratch)
{
    const char *path = apr_pstrcat(scratch, state_dir, "/", schema->file, NULL);

    return size_of(path) + size_of(apr_pstrcat(scratch, path, "-wal", NULL));
}
