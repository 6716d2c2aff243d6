/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the longest traces of a search. The index orders traces only by their class of duration.
 * So the classes are read from the longest down until there are enough traces, which are then
 * sorted.
 */
#include "engine/store/sqlite/traces/reader.h"

#include <stdlib.h>

typedef struct {
    apr_array_header_t *places; /* xp_cursor_t */
    int wanted;
    xp_cursor_t after; /* Earlier pages have shown the traces down to this one. */
} ranking_t;

static int longest_first(const void *left, const void *right)
{
    const xp_cursor_t *a = left;
    const xp_cursor_t *b = right;

    return a->value != b->value
               ? (a->value < b->value ? 1 : -1)
               : (a->tie_breaker < b->tie_breaker) - (a->tie_breaker > b->tie_breaker);
}

static void keep_wanted(ranking_t *ranking)
{
    apr_array_header_t *places = ranking->places;

    qsort(places->elts, (size_t)places->nelts, sizeof(xp_cursor_t), longest_first);
    places->nelts = places->nelts < ranking->wanted ? places->nelts : ranking->wanted;
}

static bool rank(xp_subject_t *subject, xp_row_t row, void *context)
{
    ranking_t *ranking = context;
    xp_cursor_t place = {subject->summary->duration_us, row.key, true};

    if (longest_first(&place, &ranking->after) > 0) {
        APR_ARRAY_PUSH(ranking->places, xp_cursor_t) = place;
    }
    if (ranking->places->nelts >= 4 * ranking->wanted) {
        keep_wanted(ranking);
    }
    return true;
}

static void find_longest(ranking_t *ranking, xp_reader_t *reader, const xp_search_t *search)
{
    xp_search_t pass = *search;

    pass.columns = xp_column_at(offsetof(xp_summary_t, duration_us));
    pass.visit = rank;
    pass.context = ranking;
    if (xp_search_is_narrow(search)) {
        xp_reader_search(reader, &pass);
        return;
    }
    int64_t longest_us = xp_clamp(ranking->after.value, XP_TRACE_MAX);
    for (int64_t class = (int64_t)xp_duration_class(longest_us, XP_DURATION_INDEX_BITS);
         class >= 0 && ranking->places->nelts < ranking->wanted &&
         xp_db_status(reader->db) == APR_SUCCESS;
         class --) {
        pass.end_key = search->end_key;
        pass.duration_class = &class;
        xp_reader_search(reader, &pass);
    }
}

bool xp_reader_search_longest(xp_cursor_t *place, xp_reader_t *reader, const xp_search_t *search,
                              int count)
{
    ranking_t ranking = {apr_array_make(reader->pool, count, sizeof(xp_cursor_t)), count, *place};
    xp_search_t one = *search;

    find_longest(&ranking, reader, search);
    keep_wanted(&ranking);
    one.filter = NULL;
    for (int i = 0; i < ranking.places->nelts; i++) {
        xp_cursor_t next = APR_ARRAY_IDX(ranking.places, i, xp_cursor_t);

        one.first_key = next.tie_breaker;
        one.end_key = next.tie_breaker + 1;
        if (!xp_reader_search(reader, &one)) {
            return false;
        }
        *place = next;
    }
    return ranking.places->nelts < count && xp_db_status(reader->db) == APR_SUCCESS;
}
