/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/queries.h"

#include "engine/base/hash.h"

#define SQL_LIMIT 8192
#define PLAIN_STATEMENTS 512
#define ERROR_SIZE 512

/* Half of the private memory that a worker may spare; the oldest statements make room. */
#define MAX_STATEMENT_BYTES (512 * XP_KIB)
#define MAX_STATEMENT_LENGTH (64 * XP_KIB)
#define STATEMENT_OVERHEAD 96

static struct {
    uint64_t shortened;
    uint32_t hiding; /* queries that hide values, and are running or have failed */
    bool has_statements;
    size_t statement_bytes;
    HashTable statements; /* outside PHP's heap, so that memory_limit does not pay */
} run;

/* Looked up only when needed: PHP code that runs during a query may prepare others. */
static size_t find_sql(const char **sql, const xp_sql_query_t *query)
{
    static const char unknown[] = "/* a prepared statement whose text was not kept */";

    if (query->sql) {
        *sql = query->sql;
        return query->length;
    }
    const zval *entry =
        run.has_statements ? zend_hash_index_find(&run.statements, query->statement) : NULL;

    *sql = entry ? Z_STRVAL_P(entry) : unknown;
    return entry ? Z_STRLEN_P(entry) : sizeof unknown - 1;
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
    run.shortened += text.cut;

    /* SQL that cannot be read is empty here. */
    bool shows_all_values = length > 0 && !is_masked && !text.cut && !query->is_prepared;

    if (shows_all_values) {
        query->hides_values = false;
        run.hiding--;
    }
}

void xp_sql_query_begin(xp_sql_query_t *query)
{
    /* Until its SQL has been read, which past the limit it never is. */
    query->hides_values = true;
    run.hiding++;
    xp_activity_begin(&query->activity, XP_CALL_SQL, 0, describe_query, query);
}

void xp_sql_query_end(xp_sql_query_t *query, const char *error)
{
    char buffer[ERROR_SIZE];
    xp_text_t text;

    if (!xp_run.is_recording) {
        return;
    }
    if (error && error[0] == '\0') {
        error = "The query failed.";
    }
    xp_text_init(&text, buffer, sizeof buffer);
    if (error && query->hides_values) {
        xp_redact_sql_error(&text, xp_php_secrets(), error, strlen(error));
    } else if (error) {
        xp_redact_text(&text, xp_php_secrets(), error, strlen(error));
    }
    xp_activity_end(&query->activity, &(xp_outcome_t){.error = error ? buffer : NULL});
    if (!error && query->hides_values) {
        query->hides_values = false;
        run.hiding--;
    }
}

void xp_sql_prepare_begin(void)
{
    run.hiding++;
}

void xp_sql_prepare_end(xp_sql_query_t *query, const char *error)
{
    if (!xp_run.is_recording) {
        return;
    }
    run.hiding--;
    if (error) {
        query->is_prepared = true;
        xp_sql_query_begin(query);
        xp_sql_query_end(query, error);
    }
}

bool xp_sql_errors_may_leak(void)
{
    return run.hiding > 0;
}

static void free_statement(zval *entry)
{
    run.statement_bytes -= Z_STRLEN_P(entry) + STATEMENT_OVERHEAD;
    zend_string_release_ex(Z_STR_P(entry), true);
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

void xp_statement_remember(zend_ulong key, const char *sql, size_t length)
{
    zval entry;

    if (!run.has_statements) {
        zend_hash_init(&run.statements, 16, NULL, free_statement, true);
        run.has_statements = true;
    }
    if (run.statement_bytes > MAX_STATEMENT_BYTES) {
        zend_hash_apply(&run.statements, evict_while_full);
    }
    ZVAL_STR(&entry, zend_string_init(sql, MIN(length, MAX_STATEMENT_LENGTH), true));
    run.statement_bytes += Z_STRLEN(entry) + STATEMENT_OVERHEAD;
    zend_hash_index_update(&run.statements, key, &entry);
}

void xp_statement_begin(xp_sql_query_t *query, zend_ulong key)
{
    query->sql = NULL;
    query->statement = key;
    query->is_prepared = true;
    xp_sql_query_begin(query);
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
