/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/completion.h"

#include <stdlib.h>
#include <string.h>

#include <apr_cstr.h>
#include <apr_lib.h>
#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/monitor/query.h"
#include "engine/monitor/request_fields.h"

/* The unfinished word at the end of the input, and what it may become. */
typedef struct {
    const char *typed;
    size_t length;
    apr_array_header_t *matches;
    apr_pool_t *pool;
} word_t;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void set_typed(word_t *word, const char *typed)
{
    word->typed = typed;
    word->length = strlen(typed);
}

static void offer(word_t *word, const char *label, const char *kind)
{
    if (apr_cstr_casecmpn(label, word->typed, word->length) == 0) {
        APR_ARRAY_PUSH(word->matches, xp_match_t) = (xp_match_t){label, label + word->length, kind};
    }
}

static bool continues(const xp_symbol_info_t *info, const char *typed, size_t length)
{
    return info->length >= length && apr_cstr_casecmpn(info->name, typed, length) == 0;
}

static char *name_of(const xp_symbol_info_t *info, apr_pool_t *pool)
{
    return apr_pstrmemdup(pool, info->name, info->length);
}

static void offer_functions(word_t *word, const xp_catalog_t *catalog, bool with_classes,
                            bool with_request)
{
    xp_symbol_info_t info;

    for (uint32_t cursor = 0; xp_catalog_next(&info, &cursor, catalog) != 0;) {
        if (info.kind == XP_SYMBOL_METHOD || !continues(&info, word->typed, word->length)) {
            continue;
        }
        const char *name = name_of(&info, word->pool);

        if (info.kind == XP_SYMBOL_FUNCTION && (with_request || strcmp(name, "request") != 0)) {
            offer(word, name, "function");
        } else if (info.kind == XP_SYMBOL_CLASS && with_classes &&
                   !(info.flags & XP_SYMBOL_ABSTRACT)) {
            offer(word, apr_pstrcat(word->pool, name, "::", NULL), "class");
        }
    }
}

static void offer_methods(word_t *word, const xp_catalog_t *catalog, const char *colon)
{
    xp_symbol_t class =
        xp_catalog_find(catalog, XP_SYMBOL_CLASS, 0, word->typed, (size_t)(colon - word->typed));
    /* One colon at the end is most likely the first of two. */
    const char *separator = colon[1] == ':' || colon[1] == '\0' ? "::" : ":";
    xp_symbol_info_t info;
    const char *class_name;

    if (!xp_catalog_read(&info, catalog, class)) {
        return;
    }
    class_name = name_of(&info, word->pool);
    for (uint32_t cursor = 0; xp_catalog_next(&info, &cursor, catalog) != 0;) {
        if (info.kind == XP_SYMBOL_METHOD && info.owner == class &&
            !(info.flags & XP_SYMBOL_ABSTRACT)) {
            offer(word,
                  apr_pstrcat(word->pool, class_name, separator, name_of(&info, word->pool), NULL),
                  "method");
        }
    }
}

static void offer_hooks(word_t *word, const apr_array_header_t *hooks)
{
    for (int i = 0; i < hooks->nelts; i++) {
        offer(word, APR_ARRAY_IDX(hooks, i, const char *), "hook");
    }
}

static void offer_targets(word_t *word, const xp_catalog_t *catalog,
                          const apr_array_header_t *hooks)
{
    const char *start = word->typed;
    bool is_function = starts_with(start, XP_MFA_FUNCTIONS);
    const char *name = is_function ? start + strlen(XP_MFA_FUNCTIONS) : start;
    const char *colon;

    if (starts_with(start, XP_MFA_HOOKS) && !starts_with(start, XP_MFA_HOOKS ":")) {
        offer_hooks(word, hooks);
        return;
    }
    name += is_function && *name == ':';
    name += *name == '\\';
    set_typed(word, name);
    colon = strchr(name, ':');
    if (colon != NULL) {
        offer_methods(word, catalog, colon);
        return;
    }
    /* These two are lower case only. */
    if (name == start && starts_with("request", name)) {
        offer(word, "request", "request");
    }
    if (name == start && starts_with(XP_MFA_HOOKS, name)) {
        offer(word, XP_MFA_HOOKS, "hook");
    }
    /* With nothing typed, thousands of names would only bury the forms above. */
    if (*start != '\0') {
        offer_functions(word, catalog, !is_function, name != start);
    }
}

static bool is_word_character(char c)
{
    return apr_isalnum(c) || c == '_' || (c & 0x80) != 0;
}

static bool is_all_name(const char *text)
{
    while (is_word_character(*text) || *text == '\\' || *text == ':' || *text == '.') {
        text++;
    }
    return *text == '\0';
}

static void offer_commands(word_t *word)
{
    offer(word, "#argdist ", "command");
    offer(word, "#funlatency ", "command");
}

/* `before` is the input up to the unfinished word, without the spaces around it. */
static void offer_options(word_t *word, const char *before)
{
    const char *command = starts_with(before, "#argdist") ? "#argdist" : "#funlatency";
    bool is_grid = command[1] == 'a';
    const char *const keys[] = {is_grid ? "enum" : "retmatch", "recursion", "mfa"};

    if (!starts_with(before, command) ||
        (strcmp(before, command) != 0 && before[strlen(before) - 1] != ',')) {
        return;
    }
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (strstr(before, keys[i]) == NULL) {
            offer(word, apr_pstrcat(word->pool, keys[i], " = ", NULL), "option");
        }
    }
}

static void offer_keywords(word_t *word, const char *text, const char *target)
{
    const char *last = text + strlen(text);
    const char *end;

    while (last > text && is_word_character(last[-1])) {
        last--;
    }
    for (end = last; end > text && apr_isspace(end[-1]);) {
        end--;
    }
    set_typed(word, last);
    if (target == NULL && last == text + 1) {
        set_typed(word, text);
        offer_commands(word);
    } else if (target == NULL) {
        offer_options(word, apr_pstrmemdup(word->pool, text, (size_t)(end - text)));
    } else if ((starts_with(target, XP_MFA_HOOKS) || starts_with(target, "request(")) &&
               last - text > 3 && starts_with(last - 2, "->") && is_word_character(last[-3])) {
        for (int field = 0; field < XP_REQUEST_FIELD_COUNT; field++) {
            offer(word, xp_request_field_names[field], "field");
        }
    }
}

static int compare_matches(const void *a, const void *b)
{
    return apr_cstr_casecmp(((const xp_match_t *)a)->label, ((const xp_match_t *)b)->label);
}

/* The prefix that all sorted matches share is the one that the first and the last share. */
static const char *common_expansion(const apr_array_header_t *matches, apr_pool_t *pool)
{
    const char *first = APR_ARRAY_IDX(matches, 0, xp_match_t).expansion;
    const char *last = APR_ARRAY_IDX(matches, matches->nelts - 1, xp_match_t).expansion;
    size_t length = 0;

    while (first[length] != '\0' && apr_cstr_casecmpn(first + length, last + length, 1) == 0) {
        length++;
    }
    return apr_pstrmemdup(pool, first, xp_utf8_floor(first, length));
}

void xp_complete(xp_completion_t *completion, const char *text, const xp_catalog_t *catalog,
                 const apr_array_header_t *hooks, apr_pool_t *pool)
{
    word_t word = {.matches = apr_array_make(pool, 64, sizeof(xp_match_t)), .pool = pool};
    const char *start = text + strspn(text, " \t\r\n");
    const char *target = xp_query_find_target(start);
    xp_problem_t problem;
    xp_query_t query;

    if (target != NULL && is_all_name(target)) {
        set_typed(&word, target);
        offer_targets(&word, catalog, hooks);
    } else {
        offer_keywords(&word, start, target);
    }
    if (*start == '\0') {
        offer_commands(&word);
    }
    if (word.matches->nelts == 0 && !xp_query_parse(&query, &problem, text)) {
        APR_ARRAY_PUSH(word.matches, xp_match_t) =
            (xp_match_t){apr_pstrdup(pool, problem.message), "", "error"};
    }

    qsort(word.matches->elts, (size_t)word.matches->nelts, sizeof(xp_match_t), compare_matches);
    *completion = (xp_completion_t){
        .expansion = word.matches->nelts > 0 ? common_expansion(word.matches, pool) : "",
        .matches = word.matches,
        .total = word.matches->nelts};
    if (word.matches->nelts > XP_COMPLETION_MATCHES_MAX) {
        word.matches->nelts = XP_COMPLETION_MATCHES_MAX;
    }
}
