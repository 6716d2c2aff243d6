/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs the three searches side by side: by name, by shape, and for known values. Each sees the
 * whole text, and what they find is joined where it overlaps. Run one after another, the first
 * could take the middle out of a secret and leave the second nothing to recognise.
 */
#include "engine/redact/search.h"

#include "engine/base/hot.h"
#include "engine/redact/judgements.h"

/* Secrets shrink when they are replaced, so more text than the output's size may fit in it. */
#define READ_PER_OUTPUT_BYTE 4

enum {
    BY_NAME,
    BY_SHAPE,
    BY_VALUE,
    SEARCH_COUNT
};

typedef struct {
    const xp_secrets_t *secrets;
    finder_fn *by_name; /* NULL to look for known values only */
    search_t search;
    span_t next[SEARCH_COUNT]; /* each search's next secret; starts at SIZE_MAX if it has none */
} scanner_t;

XP_HOT bool xp_find_unless_known(span_t *found, const search_t *search, size_t from,
                                 finder_fn *find, unsigned none)
{
    xp_judgements_t *judgements = xp_judgements_of(search->rules);
    uint64_t hash;

    if (from > 0 || search->limit < search->length) {
        return find(found, search, from);
    }
    if (xp_judgement_find(&hash, judgements, search->text, search->length) & none) {
        return false;
    }
    bool is_found = find(found, search, from);

    /* A finder lets more pass in SQL, and cannot tell once its steps have run out. */
    if (!is_found && !search->is_sql && *search->steps > 0) {
        xp_judgement_add(judgements, hash, none);
    }
    return is_found;
}

static bool find_shape(span_t *found, const search_t *search, size_t from)
{
    unsigned none = search->kind == XP_NAME_PUBLIC ? XP_JUDGEMENT_PUBLIC_SHAPES_NONE
                    : search->kind == XP_NAME_KEPT ? XP_JUDGEMENT_KEPT_SHAPES_NONE
                                                   : XP_JUDGEMENT_SHAPES_NONE;

    return xp_find_unless_known(found, search, from, xp_find_shape, none);
}

static void advance(scanner_t *scanner, size_t which, size_t from)
{
    finder_fn *find = which == BY_NAME ? scanner->by_name : find_shape;
    span_t *next = &scanner->next[which];
    bool is_found = which == BY_VALUE
                        ? xp_find_known(next, scanner->secrets, &scanner->search, from)
                        : scanner->by_name && find(next, &scanner->search, from);

    if (!is_found) {
        next->start = SIZE_MAX;
    }
}

static size_t earliest(const scanner_t *scanner)
{
    size_t first = 0;

    for (size_t i = 1; i < SEARCH_COUNT; i++) {
        first = scanner->next[i].start < scanner->next[first].start ? i : first;
    }
    return first;
}

/* Writes from `at` to the last secret that starts below the limit. @return where that one ends */
static size_t write_secrets(xp_text_t *out, scanner_t *scanner, size_t at)
{
    for (size_t i = 0; i < SEARCH_COUNT; i++) {
        advance(scanner, i, at);
    }
    while (!out->cut) {
        size_t which = earliest(scanner);
        span_t found = scanner->next[which];

        if (found.start == SIZE_MAX) {
            break;
        }
        if (found.start >= at) {
            /* A value may start past the limit, but the text before it was not all searched. */
            size_t shown =
                found.start < scanner->search.limit ? found.start : scanner->search.limit;

            xp_text_add_bytes(out, scanner->search.text + at, shown > at ? shown - at : 0);
            xp_text_add(out, XP_REDACTED);
        }
        at = found.end > at ? found.end : at;
        advance(scanner, which, found.end);
    }
    return at;
}

void xp_scan(xp_text_t *out, const xp_secrets_t *secrets, finder_fn *by_name, search_t search)
{
    scanner_t scanner = {.secrets = secrets, .by_name = by_name, .search = search};
    size_t reach = READ_PER_OUTPUT_BYTE * out->size;

    for (size_t at = 0; at < search.length && !out->cut;) {
        size_t limit = search.length - at < reach ? search.length : at + reach;

        scanner.search.limit = limit;
        at = write_secrets(out, &scanner, at);
        if (at < limit) {
            xp_text_add_bytes(out, search.text + at, limit - at);
            /* What was not searched is never shown. */
            xp_text_add(out, limit < search.length ? XP_REDACTED : "");
            return;
        }
    }
}

void xp_redact_recurring(xp_text_t *out, const xp_secrets_t *secrets, const char *text,
                         size_t length)
{
    xp_scan(out, secrets, NULL, (search_t){.text = text, .length = length});
}
