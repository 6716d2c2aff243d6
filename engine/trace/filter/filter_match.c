/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/filter.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/protocol/url.h"

typedef struct {
    const xp_filter_t *term;
    bool has_value;
} test_t;

static bool compare_numbers(xp_op_t op, double value, double wanted)
{
    switch (op) {
    case XP_OP_LESS:
        return value < wanted;
    case XP_OP_AT_MOST:
        return value <= wanted;
    case XP_OP_GREATER:
        return value > wanted;
    case XP_OP_AT_LEAST:
        return value >= wanted;
    default:
        return value == wanted;
    }
}

static bool compare_texts(xp_op_t op, const char *value, const char *wanted)
{
    switch (op) {
    case XP_OP_EQUAL:
    case XP_OP_NOT_EQUAL:
        return strcmp(value, wanted) == 0;
    case XP_OP_CONTAINS:
        return strstr(value, wanted) != NULL;
    case XP_OP_BEGINS_WITH:
        return strncmp(value, wanted, strlen(wanted)) == 0;
    case XP_OP_ENDS_WITH:
        return strlen(value) >= strlen(wanted) &&
               strcmp(value + strlen(value) - strlen(wanted), wanted) == 0;
    default:
        return false;
    }
}

static bool text_matches(const xp_filter_t *term, const char *text)
{
    if (term->range != NULL) {
        return xp_network_contains(term->range, text);
    }
    text = term->is_path ? xp_url_path(text) : text;
    for (const char *const *spelling = term->spellings; *spelling != NULL; spelling++) {
        if (compare_texts(term->op, text, *spelling)) {
            return true;
        }
    }
    return false;
}

/* NOT_EQUAL looks for an equal value too; its caller turns the answer round. */
static bool test_value(const xp_key_value_t *value, void *context)
{
    test_t *test = context;
    const xp_filter_t *term = test->term;

    test->has_value = true;
    if (term->op == XP_OP_PRESENT) {
        return value->type != XP_KEY_BOOLEAN || value->number != 0;
    }
    if (value->type == term->value.type && value->type != XP_KEY_STRING) {
        return compare_numbers(term->op, value->number, term->value.number);
    }
    return value->text != NULL && text_matches(term, value->text);
}

static bool term_matches(const xp_filter_t *term, xp_subject_t *subject)
{
    test_t test = {term, false};
    bool found = term->key->visit(term->key, term->suffix, subject, test_value, &test);

    return term->op == XP_OP_NOT_EQUAL ? test.has_value && !found : found;
}

bool xp_filter_matches(const xp_filter_t *filter, xp_subject_t *subject)
{
    if (filter == NULL) {
        return true;
    }
    if (filter->kind == XP_FILTER_TERM) {
        return term_matches(filter, subject);
    }
    if (filter->kind == XP_FILTER_NOT) {
        return !xp_filter_matches(filter->children, subject);
    }
    bool decisive = filter->kind == XP_FILTER_OR;
    for (const xp_filter_t *child = filter->children; child != NULL; child = child->next) {
        if (xp_filter_matches(child, subject) == decisive) {
            return decisive;
        }
    }
    return !decisive;
}

const xp_filter_t *xp_filter_widened_term(const xp_filter_t *filter)
{
    for (; filter != NULL; filter = filter->next) {
        const xp_filter_t *term =
            filter->widened_to != NULL ? filter : xp_filter_widened_term(filter->children);

        if (term != NULL) {
            return term;
        }
    }
    return NULL;
}

const xp_filter_t *xp_filter_and(const xp_filter_t *term, const xp_filter_t *filter,
                                 apr_pool_t *pool)
{
    if (filter == NULL || term == NULL) {
        return term != NULL ? term : filter;
    }
    xp_filter_t *first = apr_pmemdup(pool, term, sizeof *term);
    xp_filter_t both = {.kind = XP_FILTER_AND, .needs = filter->needs, .children = first};

    /* A store looks for an index only among the outermost conditions. */
    first->next = filter->kind == XP_FILTER_AND ? filter->children
                                                : apr_pmemdup(pool, filter, sizeof *filter);
    return apr_pmemdup(pool, &both, sizeof both);
}

static const char *const *with_earlier_names(const xp_filter_t *term, apr_hash_t *renames,
                                             apr_pool_t *pool)
{
    apr_array_header_t *names = apr_array_make(pool, 4, sizeof(const char *));

    for (const char *const *spelling = term->spellings; *spelling != NULL; spelling++) {
        APR_ARRAY_PUSH(names, const char *) = *spelling;
    }
    for (apr_hash_index_t *at = apr_hash_first(pool, renames); at; at = apr_hash_next(at)) {
        if (strcmp(apr_hash_this_val(at), term->value.text) == 0) {
            APR_ARRAY_PUSH(names, const char *) = apr_hash_this_key(at);
        }
    }
    APR_ARRAY_PUSH(names, const char *) = NULL;
    return (const char *const *)names->elts;
}

xp_filter_t *xp_filter_with_renames(const xp_filter_t *filter, apr_hash_t *renames,
                                    apr_pool_t *pool)
{
    if (filter == NULL) {
        return NULL;
    }
    xp_filter_t *copy = apr_pmemdup(pool, filter, sizeof *filter);

    copy->children = xp_filter_with_renames(filter->children, renames, pool);
    copy->next = xp_filter_with_renames(filter->next, renames, pool);
    if (filter->kind == XP_FILTER_TERM && strcmp(filter->key->name, "endpoint") == 0 &&
        (filter->op == XP_OP_EQUAL || filter->op == XP_OP_NOT_EQUAL)) {
        copy->spellings = with_earlier_names(filter, renames, pool);
    }
    return copy;
}

const char *xp_filter_quote(const char *text, apr_pool_t *pool)
{
    char *quoted = apr_palloc(pool, 2 * strlen(text) + 3);
    char *at = quoted;

    *at++ = '"';
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\') {
            *at++ = '\\';
        }
        *at++ = *text;
    }
    *at++ = '"';
    *at = '\0';
    return quoted;
}

const char *xp_group_condition(const xp_group_t *group, apr_pool_t *pool)
{
    char id[XP_GROUP_ID_TEXT_SIZE];

    xp_group_id_format(id, group);
    switch (group->kind) {
    case XP_GROUP_STATEMENT:
        return apr_pstrcat(pool, "db.id = ", id, NULL);
    case XP_GROUP_REMOTE:
        return apr_pstrcat(pool, "remote.host = ", xp_filter_quote(group->name, pool), NULL);
    case XP_GROUP_CALL:
        return apr_pstrcat(pool, "call.", group->type, " = ", xp_filter_quote(group->name, pool),
                           NULL);
    case XP_GROUP_HOOK:
        return apr_pstrcat(pool, "hook.id = ", id, NULL);
    /* The summary answers the first term of these two, so most traces' groups are not loaded. */
    case XP_GROUP_ERROR:
        return apr_pstrcat(pool, "php.error AND php.error.id = ", id, NULL);
    case XP_GROUP_FINDING:
        return apr_pstrcat(pool, "finding = ", group->type, " AND finding.id = ", id, NULL);
    default:
        return apr_pstrcat(pool, "component = ", xp_filter_quote(group->name, pool), NULL);
    }
}
