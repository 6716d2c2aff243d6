/* SPDX-License-Identifier: Apache-2.0 */
/* Translates a filter into an OpenSearch query. filter_match.c defines what a filter means. */
#include "engine/store/opensearch/trace_document.h"

#include <math.h>
#include <string.h>
#include <sys/socket.h>

#include <apr_strings.h>

#include "engine/encoding/json.h"

/* OpenSearch refuses a regular expression of over 1,000 characters, and escapes double a text. */
#define MAX_PATH_IN_REGEXP 400

/* Each of these functions returns a new reference, and takes over those that it is given. */

static json_t *nothing(void)
{
    return json_pack("{s{}}", "match_none");
}

static json_t *leaf(const char *kind, const char *field, const char *text)
{
    return json_pack("{s{so}}", kind, field, xp_json_text(text));
}

static json_t *any_of(json_t *queries)
{
    return json_pack("{s{so si}}", "bool", "should", queries, "minimum_should_match", 1);
}

static const char *escaped(const char *text, const char *special, apr_pool_t *pool)
{
    char *copy = apr_pcalloc(pool, 2 * strlen(text) + 1);

    for (char *at = copy; *text; *at++ = *text++) {
        if (strchr(special, *text)) {
            *at++ = '\\';
        }
    }
    return copy;
}

/** @param start what precedes the value in each of the field's terms */
static json_t *match_text(const char *field, const char *start, xp_op_t op, const char *text,
                          apr_pool_t *pool)
{
    const char *pattern =
        apr_pstrcat(pool, escaped(start, "*?\\", pool), "*", escaped(text, "*?\\", pool), NULL);

    switch (op) {
    case XP_OP_EQUAL:
    case XP_OP_NOT_EQUAL:
        return leaf("term", field, apr_pstrcat(pool, start, text, NULL));
    case XP_OP_BEGINS_WITH:
        return leaf("prefix", field, apr_pstrcat(pool, start, text, NULL));
    case XP_OP_ENDS_WITH:
        return leaf("wildcard", field, pattern);
    case XP_OP_CONTAINS:
        return leaf("wildcard", field, apr_pstrcat(pool, pattern, "*", NULL));
    default:
        return nothing();
    }
}

/** Matches what follows the host in a URL. */
static json_t *match_path(const char *field, xp_op_t op, const char *path, apr_pool_t *pool)
{
    bool is_whole = op != XP_OP_BEGINS_WITH;
    bool fits = strlen(path) <= MAX_PATH_IN_REGEXP;
    const char *head = fits ? path : apr_pstrmemdup(pool, path, strcspn(path + 1, "/?") + 1);
    json_t *after_host = leaf("regexp", field,
                              apr_pstrcat(pool, "[^/]*//[^/]*",
                                          escaped(strlen(head) <= MAX_PATH_IN_REGEXP ? head : "/",
                                                  ".?+*|{}[]()\"\\#@&<>~", pool),
                                          fits && is_whole ? "" : ".*", NULL));

    return fits ? after_host
                : json_pack("{s{s[oo]}}", "bool", "filter", after_host,
                            match_text(field, "", is_whole ? XP_OP_ENDS_WITH : XP_OP_CONTAINS, path,
                                       pool));
}

static json_t *match_spellings(const xp_filter_t *term, const char *field, const char *start,
                               apr_pool_t *pool)
{
    json_t *queries = json_array();

    /* An endpoint may have more earlier names than a query may have clauses. */
    if (!term->is_path && (term->op == XP_OP_EQUAL || term->op == XP_OP_NOT_EQUAL)) {
        for (const char *const *text = term->spellings; *text; text++) {
            json_array_append_new(queries, xp_json_text(apr_pstrcat(pool, start, *text, NULL)));
        }
        return json_pack("{s{so}}", "terms", field, queries);
    }
    for (const char *const *text = term->spellings; *text; text++) {
        json_array_append_new(queries, term->is_path
                                           ? match_path(field, term->op, *text, pool)
                                           : match_text(field, start, term->op, *text, pool));
    }
    return any_of(queries);
}

/** The fields hold whole numbers, so each comparison is a range of them. */
static json_t *match_whole_number(const char *field, xp_op_t op, double number)
{
    double limit = 0x1p62;
    double least = op == XP_OP_GREATER                       ? floor(number) + 1
                   : op == XP_OP_LESS || op == XP_OP_AT_MOST ? -limit
                                                             : ceil(number);
    double most = op == XP_OP_LESS                              ? ceil(number) - 1
                  : op == XP_OP_GREATER || op == XP_OP_AT_LEAST ? limit
                                                                : floor(number);

    if (least > most || least > limit || most < -limit) {
        return nothing();
    }
    return json_pack("{s{s{sI sI}}}", "range", field, "gte", (json_int_t)fmax(least, -limit), "lte",
                     (json_int_t)fmin(most, limit));
}

static json_t *match_tag_number(const char *name, xp_op_t op, double number, apr_pool_t *pool)
{
    const char *bound = apr_pstrcat(pool, name, xp_sortable_number(number, pool), NULL);
    bool is_below = op == XP_OP_LESS || op == XP_OP_AT_MOST;
    bool is_above = op == XP_OP_GREATER || op == XP_OP_AT_LEAST;

    /* The numbers are written in hexadecimal, so all of them sort before "g". */
    return json_pack("{s{s{so so}}}", "range", "tag_numbers", op == XP_OP_GREATER ? "gt" : "gte",
                     xp_json_text(is_below ? name : bound), op == XP_OP_LESS ? "lt" : "lte",
                     xp_json_text(is_above ? apr_pstrcat(pool, name, "g", NULL) : bound));
}

static json_t *match_tag(const xp_filter_t *term, const char *name, apr_pool_t *pool)
{
    const xp_key_value_t *value = &term->value;

    if (term->op == XP_OP_PRESENT) {
        return leaf("term", "tag_marks", apr_pstrcat(pool, name, "+", NULL));
    }
    json_t *by_text = match_spellings(term, "tag_texts", name, pool);
    if (value->type == XP_KEY_STRING) {
        return by_text;
    }
    json_t *by_type =
        value->type == XP_KEY_BOOLEAN
            ? match_text("tag_texts", name, term->op, value->number != 0 ? "true" : "false", pool)
            : match_tag_number(name, term->op, value->number, pool);
    return any_of(json_pack("[oo]", by_text, by_type));
}

static json_t *match_range(const char *field, const xp_network_t *range, apr_pool_t *pool)
{
    json_t *by_address =
        leaf("term", apr_pstrcat(pool, field, ".ip", NULL), xp_network_format(range, pool));
    const char *pattern = "";

    if (range->family != AF_INET) {
        return by_address;
    }
    /* Indexes of version 1 have the address only as text. <1-5> matches the numbers 1 to 5. */
    for (int byte = 0; byte < 4; byte++) {
        int varying = 0xFF >> xp_clamp((int64_t)range->prefix_bits - INT64_C(8) * byte, 8);

        pattern = apr_psprintf(pool, "%s%s<%d-%d>", pattern, byte > 0 ? "\\." : "",
                               range->bytes[byte] & ~varying, range->bytes[byte] | varying);
    }
    return any_of(json_pack("[oo]", by_address, leaf("regexp", field, pattern)));
}

static json_t *match_field(const xp_filter_t *term, const char *field, apr_pool_t *pool)
{
    if (term->op == XP_OP_PRESENT) {
        return term->key->type == XP_KEY_BOOLEAN ? match_whole_number(field, XP_OP_GREATER, 0)
                                                 : leaf("exists", "field", field);
    }
    if (term->range) {
        return match_range(field, term->range, pool);
    }
    return term->key->type == XP_KEY_STRING
               ? match_spellings(term, field, "", pool)
               : match_whole_number(field, term->op, term->value.number);
}

static json_t *match_term(const xp_filter_t *term, apr_pool_t *pool)
{
    bool is_tag = xp_key_is_tag(term->key);
    const char *name =
        is_tag ? xp_tag_name(term->key, term->suffix, pool) : xp_key_field(term->key, pool);
    json_t *found = is_tag ? match_tag(term, name, pool) : match_field(term, name, pool);

    if (term->op != XP_OP_NOT_EQUAL) {
        return found;
    }
    return json_pack("{s{so so}}", "bool", "filter",
                     is_tag ? leaf("term", "tag_marks", name) : leaf("exists", "field", name),
                     "must_not", found);
}

/**
 * Whether the term is true of the documents that were written before the summary had its field.
 * In their summaries that field reads as 0 or "".
 */
static bool matches_older_documents(const xp_filter_t *term)
{
    const xp_key_t *key = term->key;
    xp_summary_t empty = {0};

    if (key->needs != XP_NEEDS_SUMMARY || key->offset < offsetof(xp_summary_t, weight) ||
        key->offset >= offsetof(xp_summary_t, layer_us)) {
        return false;
    }
    for (const xp_member_t *member = xp_summary_members; member->type != XP_MEMBER_END; member++) {
        if (member->type == XP_MEMBER_TEXT) {
            *(const char **)((char *)&empty + member->offset) = "";
        }
    }
    return xp_filter_matches(term, &(xp_subject_t){.summary = &empty});
}

static json_t *match(const xp_filter_t *filter, apr_pool_t *pool)
{
    if (!filter) {
        return json_pack("{s{}}", "match_all");
    }
    if (filter->kind == XP_FILTER_TERM) {
        json_t *query = xp_json_keep(match_term(filter, pool), pool);

        return json_incref(matches_older_documents(filter)
                               ? xp_query_or_missing(query, xp_key_field(filter->key, pool), pool)
                               : query);
    }
    json_t *children = json_array();
    for (const xp_filter_t *child = filter->children; child; child = child->next) {
        json_array_append_new(children, match(child, pool));
    }
    return filter->kind == XP_FILTER_OR
               ? any_of(children)
               : json_pack("{s{so}}", "bool", filter->kind == XP_FILTER_AND ? "filter" : "must_not",
                           children);
}

json_t *xp_filter_query(const xp_filter_t *filter, apr_pool_t *pool)
{
    return xp_json_keep(match(filter, pool), pool);
}
