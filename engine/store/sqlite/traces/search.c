/* SPDX-License-Identifier: Apache-2.0 */
/*
 * SQLite only delivers candidates, newest first, from the table or from one index; the shared
 * xp_filter_matches() judges each. So no filter text ever becomes SQL, the plan never surprises,
 * and a search that runs out of time knows where it stands.
 */
#include "engine/store/sqlite/traces/reader.h"

#include <string.h>

#include <apr_strings.h>

enum {
    ROWS_PER_DEADLINE_CHECK = 64,
    MAX_STATUS = 999,
};

/* Most selective first. */
typedef enum {
    BY_ID,
    BY_URL,
    BY_CLIENT,
    BY_DURATION,
    BY_STATUS,
    INDEX_COUNT
} index_t;

static const struct {
    const char *name;
    const char *column;
} INDEXES[INDEX_COUNT] = {
    {"by_id", "id_prefix"},       {"by_url", "url_hash"},
    {"by_client", "client_hash"}, {"by_duration", "duration_class"},
    {"by_status", "status"},
};

/* The values of an indexed column to which the filter confines its matches. */
typedef struct {
    bool is_confined;
    int64_t least;
    int64_t most;
    const char *const *texts; /* If set, the values are instead the hashes of these. */
} range_t;

static range_t only(int64_t value)
{
    return (range_t){true, value, value, NULL};
}

static range_t ordered_range(xp_op_t op, int64_t value, int64_t most)
{
    switch (op) {
    case XP_OP_EQUAL:
        return only(value);
    case XP_OP_LESS:
    case XP_OP_AT_MOST:
        return (range_t){true, 0, value, NULL};
    case XP_OP_GREATER:
    case XP_OP_AT_LEAST:
        return (range_t){true, value, most, NULL};
    default:
        return (range_t){0};
    }
}

static int64_t whole(double number, int64_t most)
{
    return number <= 0 ? 0 : number >= (double)most ? most : (int64_t)number;
}

static range_t range_of_term(const xp_filter_t *term, index_t index)
{
    const char *key = term->key->name;
    const char *text = term->value.text;
    xp_trace_id_t id;

    if (index == BY_STATUS && strcmp(key, "http.status") == 0) {
        return ordered_range(term->op, whole(term->value.number, MAX_STATUS), UINT32_MAX);
    }
    /* The response never takes longer than the whole request. */
    bool is_lower_bound = term->op == XP_OP_GREATER || term->op == XP_OP_AT_LEAST;
    if (index == BY_DURATION &&
        (strcmp(key, "duration") == 0 || (strcmp(key, "responsetime") == 0 && is_lower_bound))) {
        int64_t duration_us = whole(term->value.number, XP_TRACE_MAX);

        return ordered_range(
            term->op, (int64_t)xp_duration_class(duration_us, XP_DURATION_INDEX_BITS), INT32_MAX);
    }
    if (term->op != XP_OP_EQUAL || term->is_path || term->range != NULL) {
        return (range_t){0};
    }
    if (index == BY_ID && strcmp(key, "id") == 0) {
        return only(xp_trace_id_parse(&id, text) ? xp_index_prefix(&id) : -1);
    }
    if ((index == BY_URL && strcmp(key, "http.url") == 0) ||
        (index == BY_CLIENT && strcmp(key, "http.clientip") == 0)) {
        return (range_t){.is_confined = true, .texts = term->spellings};
    }
    return (range_t){0};
}

static range_t range_of(const xp_filter_t *filter, index_t index)
{
    range_t range = {false, INT64_MIN, INT64_MAX, NULL};

    if (filter == NULL || (filter->kind != XP_FILTER_TERM && filter->kind != XP_FILTER_AND)) {
        return range;
    }
    if (filter->kind == XP_FILTER_TERM) {
        return range_of_term(filter, index);
    }
    for (const xp_filter_t *child = filter->children; child != NULL; child = child->next) {
        range_t part = range_of(child, index);

        if (part.texts != NULL) {
            return part;
        }
        if (part.is_confined) {
            range = (range_t){true, part.least > range.least ? part.least : range.least,
                              part.most < range.most ? part.most : range.most, NULL};
        }
    }
    return range;
}

static xp_columns_t columns_of(const xp_filter_t *filter)
{
    xp_columns_t columns = 0;

    if (filter != NULL && filter->kind == XP_FILTER_TERM && filter->needs == XP_NEEDS_SUMMARY) {
        /* These tell whether the key is missing: PHP did not run, or was killed. */
        xp_columns_t of_php = xp_column_at(offsetof(xp_summary_t, has_php)) |
                              xp_column_at(offsetof(xp_summary_t, partial)) |
                              xp_column_at(offsetof(xp_summary_t, memory));

        xp_columns_t of_job = xp_column_at(offsetof(xp_summary_t, origin)) |
                              xp_column_at(offsetof(xp_summary_t, killed));
        bool is_exit_code = filter->key->offset == offsetof(xp_summary_t, exit_code);

        return xp_column_at(filter->key->offset) | (is_exit_code ? of_job : 0) |
               (filter->key->php_only ? of_php : 0);
    }
    for (const xp_filter_t *child = filter != NULL ? filter->children : NULL; child != NULL;
         child = child->next) {
        columns |= columns_of(child);
    }
    return columns;
}

/* Judging one candidate. */

typedef struct {
    xp_subject_t subject; /* first, so that the callbacks can find the rest */
    xp_reader_t *reader;
    xp_search_t *search;
    xp_columns_t columns;
    unsigned rows_passed;

    xp_summary_t summary;
    xp_row_t row;
    const apr_array_header_t *groups;
    const xp_trace_t *trace;
} walk_t;

static const apr_array_header_t *fetch_groups(xp_subject_t *subject)
{
    walk_t *walk = (walk_t *)subject;

    if (walk->groups == NULL) {
        walk->groups = xp_reader_groups(walk->reader, walk->row);
    }
    return walk->groups;
}

static const xp_trace_t *fetch_trace(xp_subject_t *subject)
{
    walk_t *walk = (walk_t *)subject;

    if (walk->trace == NULL) {
        walk->trace = xp_reader_trace(walk->reader, walk->row, XP_DECODE_ALL);
    }
    return walk->trace;
}

/* @return whether to go on */
static bool pass_row(walk_t *walk, sqlite3_stmt *select)
{
    xp_reader_t *reader = walk->reader;
    xp_search_t *search = walk->search;

    if (walk->groups != NULL || walk->trace != NULL) {
        xp_reader_move_on(reader);
    }
    walk->groups = NULL;
    walk->trace = NULL;
    walk->row = xp_summary_read(&walk->summary, select, walk->columns);

    bool matches = (search->origin == XP_ANY_ORIGIN || search->origin == walk->summary.origin) &&
                   xp_filter_matches(search->filter, &walk->subject);
    if (matches && search->columns == XP_ALL_COLUMNS) {
        matches = xp_reader_summary(&walk->summary, reader, walk->row);
    }
    if (xp_db_status(reader->db) != APR_SUCCESS ||
        (matches && !search->visit(&walk->subject, walk->row, search->context))) {
        return false;
    }
    search->end_key = walk->row.key;
    return (++walk->rows_passed % ROWS_PER_DEADLINE_CHECK != 0 && walk->trace == NULL) ||
           !xp_db_must_stop(reader->db);
}

static bool walk_table(walk_t *walk)
{
    xp_db_t *db = walk->reader->db;
    const char *sql = xp_select_summaries(
        walk->columns, "WHERE key >= ? AND key < ? ORDER BY key DESC", walk->reader->scratch);
    sqlite3_stmt *select =
        xp_db_query(db, sql, "ii", walk->search->first_key, walk->search->end_key);

    while (xp_db_row(db, select)) {
        if (!pass_row(walk, select)) {
            return false;
        }
    }
    return true;
}

/* An index holds each value's keys in order, so a range of values is a merge of such streams. */

typedef struct {
    sqlite3_stmt *select;
    int64_t key; /* -1 once it has run dry */
} stream_t;

static void advance(stream_t *stream, xp_db_t *db)
{
    stream->key = xp_db_row(db, stream->select) ? sqlite3_column_int64(stream->select, 0) : -1;
}

static void open_streams(apr_array_header_t *streams, walk_t *walk, index_t index, range_t range)
{
    xp_db_t *db = walk->reader->db;
    apr_pool_t *pool = walk->reader->pool;
    const char *name = INDEXES[index].name;
    const char *column = INDEXES[index].column;
    const char *next_value = apr_psprintf(
        pool, "SELECT %s FROM traces INDEXED BY %s WHERE %s BETWEEN ? AND ? ORDER BY 1 LIMIT 1",
        column, name, column);

    for (sqlite3_stmt *values;
         streams->nelts <= MAX_STATUS &&
         xp_db_row(db, values = xp_db_query(db, next_value, "ii", range.least, range.most));) {
        int64_t value = xp_clamp(sqlite3_column_int64(values, 0), INT64_MAX - 1);
        stream_t *stream = apr_array_push(streams);

        /* The comment gives each stream a statement of its own. */
        stream->select = xp_db_query(
            db,
            apr_psprintf(
                pool,
                "SELECT key FROM traces INDEXED BY %s WHERE %s = ? AND key >= ? AND key < ? "
                "ORDER BY key DESC -- %d",
                name, column, streams->nelts),
            "iii", value, walk->search->first_key, walk->search->end_key);
        advance(stream, db);
        range.least = value + 1;
    }
}

static stream_t *newest_stream(const apr_array_header_t *streams)
{
    stream_t *newest = NULL;

    for (int i = 0; i < streams->nelts; i++) {
        stream_t *stream = XP_AT(streams, i, stream_t);

        if (stream->key > (newest != NULL ? newest->key : -1)) {
            newest = stream;
        }
    }
    return newest;
}

static bool walk_index(walk_t *walk, index_t index, range_t range)
{
    xp_db_t *db = walk->reader->db;
    apr_array_header_t *streams = apr_array_make(walk->reader->pool, 4, sizeof(stream_t));
    /* Not the text of reader->select_one, which pass_row() runs while this is in use. */
    const char *sql = xp_select_summaries(walk->columns, "WHERE key = ?1", walk->reader->pool);

    if (range.texts == NULL) {
        open_streams(streams, walk, index, range);
    }
    for (const char *const *text = range.texts; text != NULL && *text != NULL; text++) {
        open_streams(streams, walk, index, only(xp_index_hash(*text)));
    }
    for (stream_t *stream; (stream = newest_stream(streams)) != NULL; advance(stream, db)) {
        sqlite3_stmt *select = xp_db_query(db, sql, "i", stream->key);

        if (xp_db_row(db, select) && !pass_row(walk, select)) {
            return false;
        }
    }
    return true;
}

bool xp_search_is_narrow(const xp_search_t *search)
{
    return range_of(search->filter, BY_ID).is_confined ||
           range_of(search->filter, BY_URL).is_confined ||
           range_of(search->filter, BY_CLIENT).is_confined;
}

static bool walk_best_way(walk_t *walk)
{
    if (walk->search->duration_class != NULL) {
        return walk_index(walk, BY_DURATION, only(*walk->search->duration_class));
    }
    for (index_t index = 0; index < INDEX_COUNT; index++) {
        range_t range = range_of(walk->search->filter, index);

        if (range.is_confined) {
            return walk_index(walk, index, range);
        }
    }
    return walk_table(walk);
}

bool xp_reader_search(xp_reader_t *reader, xp_search_t *search)
{
    walk_t walk = {.subject = {.groups = fetch_groups, .trace = fetch_trace},
                   .reader = reader,
                   .search = search,
                   .columns = columns_of(search->filter)};

    walk.subject.summary = &walk.summary;
    walk.columns |= search->columns != XP_ALL_COLUMNS ? search->columns : 0;
    walk.columns |=
        search->origin != XP_ANY_ORIGIN ? xp_column_at(offsetof(xp_summary_t, origin)) : 0;
    xp_reader_move_on(reader);
    return walk_best_way(&walk) && xp_db_status(reader->db) == APR_SUCCESS;
}
