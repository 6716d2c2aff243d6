/* SPDX-License-Identifier: Apache-2.0 */
/* A parsed filter in OpenSearch's query language. filter_match.c is the reference for its meaning.
 */
#include "engine/store/opensearch/trace_document.h"

#include <math.h>
#include <string.h>

#include <apr_strings.h>

#define NOTHING "{\"match_none\":{}}"

static const char *leaf(const char *kind, const char *field, const char *text, apr_pool_t *pool)
{
    return apr_psprintf(pool, "{\"%s\":{\"%s\":%s}}", kind, field, xp_json_quote(text, pool));
}

static const char *either(const char *queries, apr_pool_t *pool)
{
    return apr_psprintf(pool, "{\"bool\":{\"should\":[%s],\"minimum_should_match\":1}}", queries);
}

static const char *without_wildcards(const char *text, apr_pool_t *pool)
{
    char *escaped = apr_pcalloc(pool, 2 * strlen(text) + 1);

    for (char *at = escaped; *text; *at++ = *text++) {
        if (strchr("*?\\", *text)) {
            *at++ = '\\';
        }
    }
    return escaped;
}

/** @param start what precedes the value in each term */
static const char *match_text(const char *field, const char *start, xp_op_t op, const char *text,
                              apr_pool_t *pool)
{
    const char *pattern =
        apr_pstrcat(pool, without_wildcards(start, pool), "*", without_wildcards(text, pool), NULL);

    switch (op) {
    case XP_OP_EQUAL:
    case XP_OP_NOT_EQUAL:
        return leaf("term", field, apr_pstrcat(pool, start, text, NULL), pool);
    case XP_OP_BEGINS_WITH:
        return leaf("prefix", field, apr_pstrcat(pool, start, text, NULL), pool);
    case XP_OP_ENDS_WITH:
        return leaf("wildcard", field, pattern, pool);
    case XP_OP_CONTAINS:
        return leaf("wildcard", field, apr_pstrcat(pool, pattern, "*", NULL), pool);
    default:
        return NOTHING;
    }
}

/** The fields hold whole numbers, so each comparison is a range of them. */
static const char *match_whole_number(const char *field, xp_op_t op, double number,
                                      apr_pool_t *pool)
{
    double limit = 0x1p62;
    double least = op == XP_OP_GREATER                       ? floor(number) + 1
                   : op == XP_OP_LESS || op == XP_OP_AT_MOST ? -limit
                                                             : ceil(number);
    double most = op == XP_OP_LESS                              ? ceil(number) - 1
                  : op == XP_OP_GREATER || op == XP_OP_AT_LEAST ? limit
                                                                : floor(number);

    if (least > most || least > limit || most < -limit) {
        return NOTHING;
    }
    return apr_psprintf(
        pool, "{\"range\":{\"%s\":{\"gte\":%" APR_INT64_T_FMT ",\"lte\":%" APR_INT64_T_FMT "}}}",
        field, (int64_t)fmax(least, -limit), (int64_t)fmin(most, limit));
}

static const char *match_tag_number(const char *name, xp_op_t op, double number, apr_pool_t *pool)
{
    const char *bound = apr_pstrcat(pool, name, xp_sortable_number(number, pool), NULL);
    bool is_below = op == XP_OP_LESS || op == XP_OP_AT_MOST;
    bool is_above = op == XP_OP_GREATER || op == XP_OP_AT_LEAST;

    return apr_psprintf(pool, "{\"range\":{\"tag_numbers\":{\"%s\":%s,\"%s\":%s}}}",
                        op == XP_OP_GREATER ? "gt" : "gte",
                        xp_json_quote(is_below ? name : bound, pool),
                        op == XP_OP_LESS ? "lt" : "lte",
                        xp_json_quote(is_above ? apr_pstrcat(pool, name, "g", NULL) : bound, pool));
}

static const char *match_tag(const xp_filter_t *term, const char *name, apr_pool_t *pool)
{
    const xp_key_value_t *value = &term->value;

    if (term->op == XP_OP_PRESENT) {
        return leaf("term", "tag_marks", apr_pstrcat(pool, name, "+", NULL), pool);
    }
    const char *by_text = match_text("tag_texts", name, term->op, value->text, pool);
    if (value->type == XP_KEY_STRING) {
        return by_text;
    }
    const char *by_type =
        value->type == XP_KEY_BOOLEAN
            ? match_text("tag_texts", name, term->op, value->number != 0 ? "true" : "false", pool)
            : match_tag_number(name, term->op, value->number, pool);
    return either(apr_pstrcat(pool, by_text, ",", by_type, NULL), pool);
}

static const char *match_field(const xp_filter_t *term, const char *field, const char *has_value,
                               apr_pool_t *pool)
{
    if (term->op == XP_OP_PRESENT) {
        return term->key->type == XP_KEY_BOOLEAN ? match_whole_number(field, XP_OP_GREATER, 0, pool)
                                                 : has_value;
    }
    return term->key->type == XP_KEY_STRING
               ? match_text(field, "", term->op, term->value.text, pool)
               : match_whole_number(field, term->op, term->value.number, pool);
}

static const char *match_term(const xp_filter_t *term, apr_pool_t *pool)
{
    bool is_tag = xp_key_is_tag(term->key);
    const char *name =
        is_tag ? xp_tag_name(term->key, term->suffix, pool) : xp_key_field(term->key, pool);
    const char *has_value =
        is_tag ? leaf("term", "tag_marks", name, pool) : leaf("exists", "field", name, pool);
    const char *found =
        is_tag ? match_tag(term, name, pool) : match_field(term, name, has_value, pool);

    return term->op == XP_OP_NOT_EQUAL
               ? apr_psprintf(pool, "{\"bool\":{\"filter\":%s,\"must_not\":%s}}", has_value, found)
               : found;
}

static const char *text_of(const xp_filter_t *filter, apr_pool_t *pool)
{
    if (!filter) {
        return "{\"match_all\":{}}";
    }
    if (filter->kind == XP_FILTER_TERM) {
        return match_term(filter, pool);
    }
    apr_array_header_t *parts = apr_array_make(pool, 4, sizeof(const char *));
    for (const xp_filter_t *child = filter->children; child; child = child->next) {
        APR_ARRAY_PUSH(parts, const char *) = text_of(child, pool);
    }
    const char *children = apr_array_pstrcat(pool, parts, ',');
    return filter->kind == XP_FILTER_OR
               ? either(children, pool)
               : apr_psprintf(pool, "{\"bool\":{\"%s\":[%s]}}",
                              filter->kind == XP_FILTER_AND ? "filter" : "must_not", children);
}

json_t *xp_filter_query(const xp_filter_t *filter, apr_pool_t *pool)
{
    return xp_json_parse(text_of(filter, pool), pool);
}
