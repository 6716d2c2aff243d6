/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/spellings.h"

#include <apr_strings.h>

#include "engine/base/ascii.h"

/* Room for the longest filter with each byte percent-encoded. */
#define MAX_SPELLING (4 * XP_FILTER_MAX_BYTES)

#define SPELLING(list, index) APR_ARRAY_IDX(list, index, const char *)

static void add(apr_array_header_t *list, const char *text)
{
    for (int i = 0; i < list->nelts; i++) {
        if (strcmp(SPELLING(list, i), text) == 0) {
            return;
        }
    }
    APR_ARRAY_PUSH(list, const char *) = text;
}

static bool has_scheme(const char *url)
{
    return xp_starts_with(url, strlen(url), "http://") ||
           xp_starts_with(url, strlen(url), "https://");
}

/* A browser sends no fragment, no default port, a host in lower case, and at least "/" as path. */
static const char *as_requested(const char *url, apr_pool_t *pool)
{
    char *copy = apr_pstrndup(pool, url, strcspn(url, "#"));

    if (!has_scheme(copy)) {
        return copy;
    }
    char *host = strstr(copy, "//") + 2;
    char *path = host + strcspn(host, "/?");
    for (char *at = copy; at < path; at++) {
        *at = xp_lower(*at);
    }
    const char *port = copy[4] == 's' ? ":443" : ":80";
    size_t length = (size_t)(path - copy);
    if (strncmp(path - strlen(port), port, strlen(port)) == 0) {
        length -= strlen(port);
    }
    return apr_pstrcat(pool, apr_pstrmemdup(pool, copy, length), *path == '/' ? "" : "/", path,
                       NULL);
}

static const char *with_other_scheme(const char *url, apr_pool_t *pool)
{
    return apr_pstrcat(pool, xp_lower(url[4]) == 's' ? "http" : "https", strchr(url, ':'), NULL);
}

/* Escapes what an address bar shows decoded. */
static const char *encoded(const char *url, const char *digits, bool plus_for_space,
                           apr_pool_t *pool)
{
    char *text = apr_pcalloc(pool, 3 * strlen(url) + 1);

    for (char *at = text; *url != '\0'; url++) {
        unsigned char c = (unsigned char)*url;

        if (c == ' ' && plus_for_space) {
            *at++ = '+';
        } else if (c >= 0x80 || strchr(" \"<>", c)) {
            *at++ = '%';
            *at++ = digits[c >> 4];
            *at++ = digits[c & 15];
        } else {
            *at++ = *url;
        }
    }
    return text;
}

static void add_url_spellings(apr_array_header_t *list, const xp_filter_t *term, bool any_scheme)
{
    apr_pool_t *pool = list->pool;
    const char *url = term->value.text;

    if (term->op == XP_OP_EQUAL || term->op == XP_OP_NOT_EQUAL) {
        url = as_requested(url, pool);
        add(list, url);
    }
    if (any_scheme && has_scheme(url)) {
        add(list, with_other_scheme(url, pool));
    }
    for (int i = 0, count = list->nelts; i < count; i++) {
        add(list, encoded(SPELLING(list, i), "0123456789ABCDEF", false, pool));
        add(list, encoded(SPELLING(list, i), "0123456789ABCDEF", true, pool));
        /* WordPress writes its permalinks so. */
        add(list, encoded(SPELLING(list, i), "0123456789abcdef", false, pool));
    }
}

static const char *in_one_case(const char *text, bool upper, apr_pool_t *pool)
{
    char *copy = apr_pstrdup(pool, text);

    for (char *at = copy; *at != '\0'; at++) {
        *at = (char)(upper && xp_is_letter(*at) ? *at & ~0x20 : xp_lower(*at));
    }
    return copy;
}

/** @return the first spelling that redaction changed, as changed; or NULL */
static const char *add_redacted(apr_array_header_t *list, const xp_redact_rules_t *rules,
                                xp_term_kind_t kind, const char *name)
{
    const char *first = NULL;
    char buffer[MAX_SPELLING];
    xp_text_t text;

    for (int i = 0, count = list->nelts; i < count; i++) {
        xp_text_init(&text, buffer, sizeof buffer);
        xp_redact_term(&text, rules, kind, name, SPELLING(list, i));
        if (strcmp(text.data, SPELLING(list, i)) != 0) {
            const char *redacted = apr_pstrdup(list->pool, text.data);

            add(list, redacted);
            first = first ? first : redacted;
        }
    }
    return first;
}

void xp_spellings_list(xp_filter_t *term, bool any_scheme, const xp_redact_rules_t *rules,
                       apr_pool_t *pool)
{
    apr_array_header_t *list = apr_array_make(pool, 4, sizeof(const char *));

    add(list, term->value.text);
    switch (term->key->form) {
    case XP_FORM_URL:
        term->is_path =
            term->value.text[0] == '/' && term->op != XP_OP_CONTAINS && term->op != XP_OP_ENDS_WITH;
        add_url_spellings(list, term, any_scheme);
        term->widened_to = add_redacted(list, rules, XP_TERM_URL, NULL);
        break;
    case XP_FORM_ONE_CASE:
        add(list, in_one_case(term->value.text, true, pool));
        add(list, in_one_case(term->value.text, false, pool));
        break;
    case XP_FORM_VALUE:
        term->widened_to = term->op == XP_OP_PRESENT
                               ? NULL
                               : add_redacted(list, rules, XP_TERM_PARAMETER, term->suffix);
        break;
    case XP_FORM_MESSAGE:
        term->widened_to = add_redacted(list, rules, XP_TERM_MESSAGE, NULL);
        break;
    case XP_FORM_SQL:
        term->widened_to = add_redacted(list, rules, XP_TERM_SQL, NULL);
        break;
    default:
        break;
    }
    APR_ARRAY_PUSH(list, const char *) = NULL;
    term->spellings = (const char *const *)list->elts;
}
