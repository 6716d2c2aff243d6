/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/queries.h"

#include "engine/base/hash.h"
#include "engine/php/tracing/samples.h"
#include "engine/sql/mode.h"

#define SQL_LIMIT 8192
#define PLAIN_STATEMENTS 512
#define MASKED_STATEMENTS 1024
#define ERROR_SIZE 512

/* Half of the private memory that a worker may spare; the oldest statements make room. */
#define MAX_STATEMENT_BYTES (512 * XP_KIB)
#define MAX_STATEMENT_LENGTH (64 * XP_KIB)
#define STATEMENT_OVERHEAD 96

typedef struct {
    uint64_t preparing_us;    /* 0 once an execution has been charged with it */
    xp_sql_dialect_t dialect; /* in which it was prepared */
    size_t length;
    char sql[];
} statement_t;

static struct {
    uint64_t shortened;
    uint64_t total_us;
    uint32_t hiding; /* queries that hide values, and are running or have failed */
    zend_ulong copies;
    bool has_statements;
    size_t statement_bytes;
    HashTable statements; /* outside PHP's heap, so that memory_limit does not pay */
} run;

static statement_t *find_statement(zend_ulong key)
{
    return run.has_statements && key != 0 ? zend_hash_index_find_ptr(&run.statements, key) : NULL;
}

static void free_statement(zval *entry)
{
    statement_t *statement = Z_PTR_P(entry);

    run.statement_bytes -= statement->length + STATEMENT_OVERHEAD;
    free(statement);
}

void xp_statement_forget(zend_ulong key)
{
    if (run.has_statements) {
        zend_hash_index_del(&run.statements, key);
    }
}

static int evict_while_full(zval *entry)
{
    (void)entry;
    return run.statement_bytes > MAX_STATEMENT_BYTES / 2 ? ZEND_HASH_APPLY_REMOVE
                                                         : ZEND_HASH_APPLY_STOP;
}

static void remember_statement(const xp_sql_query_t *query, uint64_t preparing_us)
{
    size_t length = MIN(query->length, MAX_STATEMENT_LENGTH);
    statement_t *statement = malloc(sizeof *statement + length);

    if (!statement) {
        xp_statement_forget(query->statement);
        return;
    }
    if (!run.has_statements) {
        zend_hash_init(&run.statements, 16, NULL, free_statement, true);
        run.has_statements = true;
    }
    if (run.statement_bytes > MAX_STATEMENT_BYTES) {
        zend_hash_apply(&run.statements, evict_while_full);
    }
    statement->preparing_us = preparing_us;
    statement->dialect = query->dialect;
    statement->length = length;
    memcpy(statement->sql, query->sql ? query->sql : "", length);
    run.statement_bytes += length + STATEMENT_OVERHEAD;
    zend_hash_index_update_ptr(&run.statements, query->statement, statement);
}

const char *xp_statement_sql(size_t *length, zend_ulong key)
{
    const statement_t *statement = find_statement(key);

    *length = statement ? statement->length : 0;
    return statement ? statement->sql : NULL;
}

/* Looked up only when needed: PHP code that runs during a query may prepare others. */
static size_t find_sql(const char **sql, const xp_sql_query_t *query)
{
    static const char unknown[] = "/* a prepared statement whose text was not kept */";
    size_t length = query->length;

    *sql = query->sql ? query->sql : xp_statement_sql(&length, query->statement);
    if (!*sql) {
        *sql = unknown;
        return sizeof unknown - 1;
    }
    return length;
}

void xp_sql_hiding_begin(void)
{
    run.hiding++;
}

void xp_sql_hiding_end(void)
{
    run.hiding--;
}

bool xp_sql_errors_may_leak(void)
{
    return run.hiding > 0;
}

static void stop_hiding(xp_sql_query_t *query)
{
    if (query->is_hiding) {
        query->is_hiding = false;
        xp_sql_hiding_end();
    }
}

/*
 * A site sends the same statements over and over, and most have nothing to mask. Those are known
 * again by their hash, for as long as the worker lives.
 * @return whether a literal was masked
 */
static bool write_sql(xp_text_t *text, xp_sql_dialect_t dialect, const char *sql, size_t length)
{
    static uint64_t plain[PLAIN_STATEMENTS];
    const xp_secrets_t *secrets = xp_php_secrets();

    if (length > SQL_LIMIT) {
        return xp_redact_sql(text, secrets, dialect, sql, length);
    }
    uint64_t hash = xp_hash_bytes(sql, length, 0) + xp_probe_settings_hash() + dialect;
    uint64_t *known = &plain[hash % PLAIN_STATEMENTS];

    if (*known == hash && !xp_secrets_touch(secrets, sql, length)) {
        xp_text_add_bytes(text, sql, length);
        return false;
    }
    bool is_masked = xp_redact_sql(text, secrets, dialect, sql, length);

    if (!is_masked && text->length == length && memcmp(text->data, sql, length) == 0) {
        *known = hash;
    }
    return is_masked;
}

/*
 * Masked queries look alike to the collector, so whether one repeats another is decided here. The
 * hash is seeded for each run, which saves clearing the table. It never leaves the worker.
 */
static void compare_with_earlier(xp_pending_call_t *call, const char *sql, size_t length)
{
    static uint64_t recent[MASKED_STATEMENTS];
    uint64_t hash = xp_hash_bytes(sql, length, xp_run.journal.header.start_us);

    call->is_compared = true;
    call->is_repeat = recent[hash % MASKED_STATEMENTS] == hash;
    recent[hash % MASKED_STATEMENTS] = hash;
}

static void describe_query(const xp_pending_call_t *activity, void *subject)
{
    xp_journal_t *journal = &xp_run.journal;
    xp_sql_query_t *query = subject;
    const char *sql;
    size_t length = find_sql(&sql, query);

    xp_activity_write(activity, query->is_prepared);

    xp_text_t text = xp_journal_open_text(journal, SQL_LIMIT);
    bool is_masked = write_sql(&text, query->dialect, sql, length);

    xp_journal_close_text(journal, &text);
    xp_journal_string(journal, query->driver);
    if (*xp_sql_mode_name(query->dialect) != '\0') {
        xp_journal_string(journal, "");
        xp_journal_string(journal, xp_sql_mode_name(query->dialect));
    }
    run.shortened += text.cut;
    if (is_masked && !text.cut && !query->is_prepared && !activity->is_compared) {
        compare_with_earlier(&query->activity, sql, length);
    }

    /* SQL that cannot be read is empty here. */
    bool shows_all_values = length > 0 && !is_masked && !text.cut && !query->is_prepared;

    if (shows_all_values) {
        query->hides_values = false;
        stop_hiding(query);
    }
}

static void begin_earlier(xp_sql_query_t *query, uint64_t earlier_us)
{
    uint64_t now_us = xp_run_now();

    /* Until its SQL has been read, which past the limit it never is. */
    query->hides_values = query->is_hiding = true;
    xp_sql_hiding_begin();
    xp_samples_before_wait(now_us);
    xp_activity_begin(&query->activity, XP_CALL_SQL, now_us - earlier_us, describe_query, query);
}

void xp_sql_query_begin(xp_sql_query_t *query)
{
    statement_t *statement = find_statement(query->statement);
    uint64_t preparing_us = statement ? statement->preparing_us : 0;

    if (statement) {
        statement->preparing_us = 0;
        query->dialect = statement->dialect;
    }
    begin_earlier(query, preparing_us);
}

void xp_sql_query_lengthen(xp_sql_query_t *query, uint64_t more_us, const char *error)
{
    char buffer[ERROR_SIZE];
    xp_text_t text;

    if (error && error[0] == '\0') {
        error = "The query failed.";
    }
    xp_text_init(&text, buffer, sizeof buffer);
    if (error && query->hides_values) {
        xp_redact_sql_error(&text, xp_php_secrets(), error, strlen(error));
    } else if (error) {
        xp_redact_text(&text, xp_php_secrets(), error, strlen(error));
    }
    run.total_us += more_us;
    query->time_us += more_us;
    query->activity.subject = query; /* It may have been moved. */
    xp_activity_end(&query->activity,
                    &(xp_outcome_t){.end_us = query->activity.start_us + query->time_us,
                                    .error = error ? buffer : NULL});
    if (!error) {
        stop_hiding(query);
    }
}

void xp_sql_query_end(xp_sql_query_t *query, const char *error)
{
    if (xp_run.is_recording) {
        xp_sql_query_lengthen(query, xp_samples_after_wait() - query->activity.start_us, error);
    }
}

void xp_sql_query_keep(xp_sql_query_t *query)
{
    /* A query past the limit is listed once it turns out slow or fails, and needs its SQL then. */
    if (query->activity.key != 0 || query->length > MAX_STATEMENT_LENGTH) {
        query->activity.describe = NULL;
    } else if (query->sql) {
        query->statement = ++run.copies; /* far below the addresses that are the other keys */
        query->has_copy = true;
        remember_statement(query, 0);
    }
    query->sql = NULL;
}

void xp_sql_query_release(xp_sql_query_t *query)
{
    query->activity.describe = NULL;
    if (query->has_copy) {
        xp_statement_forget(query->statement);
    }
}

uint64_t xp_sql_total_us(void)
{
    return run.total_us;
}

uint64_t xp_sql_prepare_begin(void)
{
    xp_sql_hiding_begin();
    return xp_run_now();
}

void xp_sql_prepare_end(xp_sql_query_t *query, uint64_t start_us, const char *error)
{
    if (!xp_run.is_recording) {
        return;
    }
    xp_sql_hiding_end();
    if (error) {
        query->is_prepared = true;
        begin_earlier(query, xp_run_now() - start_us);
        xp_sql_query_end(query, error);
    } else if (query->statement != 0) {
        remember_statement(query, xp_run_now() - start_us);
    }
}

static void end(void)
{
    xp_journal_cut(&xp_run.journal, "sql", run.shortened);
    if (run.has_statements) {
        zend_hash_destroy(&run.statements);
    }
    memset(&run, 0, sizeof run);
}

const xp_recorder_t xp_query_recorder = {.end = end};
