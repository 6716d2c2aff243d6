/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/draft.h"

#include <stdlib.h>

#include <apr_tables.h>

#include "engine/callgraph/name.h"
#include "engine/callgraph/import/numeral.h"

#define QUOTED_KEY_LIMIT 120
#define LONE_SAMPLE_US 100000 /* xhprof's default interval. */
#define MAX_SAFE_DIGITS 18
#define MAX_BLANKS 16
#define MAX_EXPECTED_EDGES 50000 /* A serialized array claims a count, which may be false. */

/** The metrics of one entry. */
typedef struct {
    xp_cost_t cost;
    unsigned metrics;
    int malformed; /* A metric whose value is no number, or -1. */
} entry_t;

typedef struct {
    const char *text;
    size_t length;
} span_t;

/**
 * A profiler writes all entries alike, except for their numbers. So the text around the integers of
 * one entry is kept as a "form" with blanks. Matching an entry against the form is several times
 * faster than tokenizing it.
 */
typedef struct {
    bool usable;
    int blank_count;
    struct {
        span_t before;
        int metric; /* Or -1. */
    } blanks[MAX_BLANKS];
    span_t after;
    unsigned metrics;
} form_t;

int xp_entries_metric(const xp_token_t *key)
{
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (xp_token_is(key, xp_metric_names[metric])) {
            return metric;
        }
    }
    /* MongoDB forbids dots in keys. */
    return xp_token_is(key, "mem_na")   ? XP_METRIC_MEM_NA
           : xp_token_is(key, "mem_nf") ? XP_METRIC_MEM_NF
           : xp_token_is(key, "mem_aa") ? XP_METRIC_MEM_AA
                                        : -1;
}

/** @return what follows the integer, or NULL if there is none that is sure to fit */
static const char *read_integer(int64_t *number, const char *at, const char *end)
{
    bool negative = at < end && *at == '-';
    const char *first = at + negative;
    uint64_t value = 0;

    for (at = first; at < end && (unsigned)(*at - '0') <= 9; at++) {
        value = value * 10 + (unsigned)(*at - '0');
    }
    if (at == first || at - first > MAX_SAFE_DIGITS) {
        return NULL;
    }
    *number = negative ? -(int64_t)value : (int64_t)value;
    return at;
}

/** Most spans are of 8 to 16 bytes, which two loads compare sooner than a call does. */
static bool differs(const char *at, span_t span)
{
    const size_t word = sizeof(uint64_t);

    if (span.length < word || span.length > 2 * word) {
        return memcmp(at, span.text, span.length) != 0;
    }
    return memcmp(at, span.text, word) != 0 ||
           memcmp(at + span.length - word, span.text + span.length - word, word) != 0;
}

/** @return what follows the span, or NULL if the input differs */
static const char *match(const char *at, const char *end, span_t span)
{
    if ((size_t)(end - at) < span.length || differs(at, span)) {
        return NULL;
    }
    return at + span.length;
}

static bool fill_form(entry_t *entry, const form_t *form, xp_tokenizer_t *tokenizer)
{
    const char *at = tokenizer->at;
    int64_t ignored;

    *entry = (entry_t){.metrics = form->metrics, .malformed = -1};
    for (int i = 0; i < form->blank_count; i++) {
        int metric = form->blanks[i].metric;

        at = match(at, tokenizer->end, form->blanks[i].before);
        if (!at || !(at = read_integer(metric < 0 ? &ignored : &entry->cost.of[metric], at,
                                       tokenizer->end))) {
            return false;
        }
    }
    at = match(at, tokenizer->end, form->after);
    if (at) {
        tokenizer->at = at;
    }
    return at != NULL;
}

/** Make the value a blank if it is a plain integer. `after` is the text not yet in the form. */
static bool add_blank(form_t *form, const xp_token_t *value, int metric)
{
    const char *end = value->text + value->length;
    int64_t number;

    if (value->kind != XP_TOKEN_NUMBER || form->blank_count == MAX_BLANKS ||
        read_integer(&number, value->text, end) != end) {
        return false;
    }
    form->after.length = (size_t)(value->text - form->after.text);
    form->blanks[form->blank_count].before = form->after;
    form->blanks[form->blank_count++].metric = metric;
    form->after.text = end;
    return true;
}

static void take_metric(entry_t *entry, int metric, xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    bool absent = value->kind != XP_TOKEN_ARRAY && value->length == 0;

    if (xp_numeral_read(&entry->cost.of[metric], value, tokenizer, 0)) {
        entry->metrics |= XP_METRIC_BIT(metric);
    } else if (!absent) {
        entry->malformed = metric;
    }
}

static void take_entry(entry_t *entry, form_t *form, xp_tokenizer_t *tokenizer)
{
    xp_token_t map;
    xp_token_t key;
    xp_token_t value;

    *entry = (entry_t){.malformed = -1};
    form->blank_count = 0;
    form->after.text = tokenizer->at;
    form->usable = xp_tokenize_value(&map, tokenizer) && map.kind == XP_TOKEN_ARRAY;
    while (map.kind == XP_TOKEN_ARRAY && xp_tokenize_pair(&key, &value, &map, tokenizer)) {
        int metric = xp_entries_metric(&key);

        if (!add_blank(form, &value, metric) && metric >= 0) {
            form->usable = false;
        }
        if (metric >= 0) {
            take_metric(entry, metric, &value, tokenizer);
        } else {
            xp_tokenize_skip(&value, tokenizer);
        }
    }
    form->after.length = (size_t)(tokenizer->at - form->after.text);
    form->metrics = entry->metrics;
}

static void read_entry(entry_t *entry, form_t *form, xp_tokenizer_t *tokenizer)
{
    if (!form->usable || !fill_form(entry, form, tokenizer)) {
        take_entry(entry, form, tokenizer);
    }
}

static bool check_entry(xp_draft_t *draft, const entry_t *entry, const xp_token_t *key)
{
    if (entry->malformed < 0 && (entry->metrics & XP_METRIC_BIT(XP_METRIC_WT))) {
        return true;
    }
    if (!draft->flaw) {
        xp_draft_flaw(draft, key, "the entry \"%s\" has no numeric %s",
                      xp_name_shorten(key->text, key->length, QUOTED_KEY_LIMIT, draft->pool),
                      xp_metric_names[entry->malformed < 0 ? XP_METRIC_WT : entry->malformed]);
    }
    return false;
}

/** @param caller its text is NULL for an entry without an arrow */
static void add_entry(xp_draft_t *draft, span_t caller, span_t callee, entry_t *entry)
{
    const unsigned times = XP_METRIC_BIT(XP_METRIC_CPU) | XP_METRIC_BIT(XP_METRIC_IO);
    int64_t *of = entry->cost.of;
    uint32_t from = XP_NO_SYMBOL;
    uint32_t to;

    if ((entry->metrics & times) == XP_METRIC_BIT(XP_METRIC_CPU)) {
        of[XP_METRIC_IO] = xp_saturating_subtract(of[XP_METRIC_WT], of[XP_METRIC_CPU]);
        entry->metrics |= times;
    }
    of[XP_METRIC_AS] = of[XP_METRIC_AS] > 1 ? of[XP_METRIC_AS] : 1;
    draft->graph->metrics |= entry->metrics | XP_METRIC_BIT(XP_METRIC_AS);

    if ((caller.text && !xp_graph_intern(&from, draft->graph, caller.text, caller.length)) ||
        !xp_graph_intern(&to, draft->graph, callee.text, callee.length)) {
        xp_draft_overflow(draft);
    } else {
        xp_draft_add(draft, from, to, &entry->cost);
    }
}

static void add_keyed_entry(xp_draft_t *draft, span_t key, entry_t *entry)
{
    const char *arrow = xp_name_arrow(key.text, key.length);
    span_t caller = {NULL, 0};

    if (arrow) {
        caller = (span_t){key.text, (size_t)(arrow - key.text)};
        key.text = arrow + strlen(XP_GRAPH_ARROW);
        key.length -= (size_t)(key.text - caller.text);
    }
    add_entry(draft, caller, key, entry);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/** Overwrites the times. */
static int64_t median_gap(int64_t *times, size_t count)
{
    size_t gaps = count - 1;

    if (count < 2) {
        return LONE_SAMPLE_US;
    }
    qsort(times, count, sizeof *times, compare_numbers);
    for (size_t i = 0; i < gaps; i++) {
        times[i] = xp_saturating_subtract(times[i + 1], times[i]);
    }
    qsort(times, gaps, sizeof *times, compare_numbers);
    int64_t low = times[(gaps - 1) / 2];
    int64_t spread = times[gaps / 2] - low;
    return low + spread / 2 + spread % 2;
}

bool xp_entries_is_sample(const xp_token_t *key, const xp_token_t *value)
{
    int64_t time;

    return value->kind == XP_TOKEN_STRING && value->length >= strlen(XP_GRAPH_ROOT) &&
           memcmp(value->text, XP_GRAPH_ROOT, strlen(XP_GRAPH_ROOT)) == 0 &&
           xp_numeral_parse(&time, key->text, key->length, 6);
}

/** Each sample becomes an entry keyed by its stack, which the repairs take apart. */
static void read_samples(xp_draft_t *draft, xp_token_t *map)
{
    apr_array_header_t *times = apr_array_make(draft->pool, 64, sizeof(int64_t));
    xp_token_t key;
    xp_token_t stack;

    while (xp_tokenize_pair(&key, &stack, map, draft->tokenizer)) {
        entry_t entry = {.cost.of[XP_METRIC_CT] = 1,
                         .metrics = XP_METRIC_BIT(XP_METRIC_CT) | XP_METRIC_BIT(XP_METRIC_WT)};

        if (xp_entries_is_sample(&key, &stack)) {
            xp_numeral_parse(apr_array_push(times), key.text, key.length, 6);
            add_keyed_entry(draft, (span_t){stack.text, stack.length}, &entry);
        } else {
            xp_draft_flaw(draft, &key, "a sample must be a time and a stack from " XP_GRAPH_ROOT);
            xp_tokenize_skip(&stack, draft->tokenizer);
        }
    }
    int64_t interval = median_gap((int64_t *)(void *)times->elts, (size_t)times->nelts);
    for (uint32_t i = 0; i < draft->graph->edge_count; i++) {
        int64_t *of = draft->graph->edges[i].cost.of;

        if (__builtin_mul_overflow(of[XP_METRIC_CT], interval, &of[XP_METRIC_WT])) {
            of[XP_METRIC_WT] = INT64_MAX;
        }
    }
}

static bool holds_samples(xp_token_t map, xp_tokenizer_t ahead)
{
    xp_token_t key;
    xp_token_t value;

    return xp_tokenize_pair(&key, &value, &map, &ahead) && xp_entries_is_sample(&key, &value);
}

void xp_entries_read(xp_draft_t *draft, xp_token_t *map)
{
    form_t form = {.usable = false};
    xp_token_t key;
    entry_t entry;

    if (holds_samples(*map, *draft->tokenizer)) {
        read_samples(draft, map);
        return;
    }
    if (map->closer == ']') {
        xp_tokenize_skip(map, draft->tokenizer);
        return;
    }
    if (map->count < MAX_EXPECTED_EDGES) {
        xp_graph_expect(draft->graph, (uint32_t)map->count);
    }
    while (xp_tokenize_key(&key, map, draft->tokenizer)) {
        read_entry(&entry, &form, draft->tokenizer);
        if (check_entry(draft, &entry, &key)) {
            add_keyed_entry(draft, (span_t){key.text, key.length}, &entry);
        }
    }
}

static void read_edge(xp_draft_t *draft, xp_token_t *edge, form_t *form)
{
    xp_token_t callee = {.kind = XP_TOKEN_NULL};
    span_t caller = {NULL, 0};
    entry_t entry = {.malformed = -1};
    xp_token_t key;
    xp_token_t value;

    while (edge->kind == XP_TOKEN_ARRAY && xp_tokenize_key(&key, edge, draft->tokenizer)) {
        if (xp_token_is(&key, "cost")) {
            read_entry(&entry, form, draft->tokenizer);
        } else if (xp_tokenize_value(&value, draft->tokenizer)) {
            if (xp_token_is(&key, "caller") && value.length > 0) {
                caller = (span_t){value.text, value.length};
            } else if (xp_token_is(&key, "callee")) {
                callee = value;
            }
            xp_tokenize_skip(&value, draft->tokenizer);
        }
    }
    if (callee.kind != XP_TOKEN_STRING) {
        xp_draft_flaw(draft, edge, "an edge has no callee");
    } else if (check_entry(draft, &entry, &callee)) {
        add_entry(draft, caller, (span_t){callee.text, callee.length}, &entry);
    }
}

void xp_entries_read_edges(xp_draft_t *draft, xp_token_t *list)
{
    form_t form = {.usable = false};
    xp_token_t key;
    xp_token_t edge;

    while (xp_tokenize_pair(&key, &edge, list, draft->tokenizer)) {
        read_edge(draft, &edge, &form);
    }
}
