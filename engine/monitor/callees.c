/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/callees.h"

#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#define LINEAGE_MAX 64
#define IMPLEMENTATIONS_MAX 8

typedef struct {
    const xp_catalog_t *catalog;
    apr_array_header_t *queries;
    apr_hash_t *listed;
    apr_hash_t *methods_by_name; /* Values are arrays of xp_symbol_t. Made when first needed. */
    apr_pool_t *pool;
} listing_t;

/* A class and all that it inherits from, nearest first. */
typedef struct {
    xp_symbol_t classes[LINEAGE_MAX];
    size_t count;
    bool complete; /* PHP has loaded every one of these classes. */
} lineage_t;

static bool lineage_has(const lineage_t *lineage, xp_symbol_t class)
{
    for (size_t i = 0; i < lineage->count; i++) {
        if (lineage->classes[i] == class) {
            return true;
        }
    }
    return false;
}

static void add_ancestor(lineage_t *lineage, const xp_catalog_t *catalog, xp_symbol_t class)
{
    xp_symbol_info_t info;

    if (lineage_has(lineage, class) || lineage->count == LINEAGE_MAX) {
        return;
    }
    lineage->classes[lineage->count++] = class;
    xp_catalog_read(&info, catalog, class);
    lineage->complete &= (info.flags & XP_SYMBOL_DECLARED) != 0;
    for (size_t i = 0; i < info.link_count; i++) {
        add_ancestor(lineage, catalog, info.links[i]);
    }
}

static void trace_lineage(lineage_t *lineage, const xp_catalog_t *catalog, xp_symbol_t class)
{
    *lineage = (lineage_t){.complete = true};
    add_ancestor(lineage, catalog, class);
}

static bool find_code(xp_symbol_info_t *info, const xp_catalog_t *catalog, xp_symbol_kind_t kind,
                      xp_symbol_t owner, const char *name, size_t length)
{
    return xp_catalog_read(info, catalog, xp_catalog_find(catalog, kind, owner, name, length)) &&
           (info->flags & (XP_SYMBOL_DECLARED | XP_SYMBOL_ABSTRACT)) == XP_SYMBOL_DECLARED;
}

static bool find_inherited(xp_symbol_info_t *info, const xp_catalog_t *catalog,
                           const lineage_t *lineage, const char *name, size_t length)
{
    for (size_t i = 0; i < lineage->count; i++) {
        if (find_code(info, catalog, XP_SYMBOL_METHOD, lineage->classes[i], name, length)) {
            return true;
        }
    }
    return false;
}

static const char *query_of(const xp_catalog_t *catalog, const xp_symbol_info_t *info,
                            apr_pool_t *pool)
{
    const char *name = apr_pstrmemdup(pool, info->name, info->length);
    xp_symbol_info_t class;
    const char *owner;

    /* Without a backslash, `request` and `php::name` mean something else. */
    if (info->kind != XP_SYMBOL_METHOD) {
        return strcmp(name, "request") == 0 ? "\\request" : name;
    }
    xp_catalog_read(&class, catalog, info->owner);
    owner = apr_pstrmemdup(pool, class.name, class.length);
    return apr_pstrcat(pool, strcmp(owner, "php") == 0 ? "\\" : "", owner, "::", name, NULL);
}

static void list(listing_t *listing, const xp_symbol_info_t *info)
{
    const char *text = query_of(listing->catalog, info, listing->pool);
    xp_problem_t problem;
    xp_query_t query;

    if (apr_hash_get(listing->listed, text, APR_HASH_KEY_STRING) == NULL &&
        xp_query_parse(&query, &problem, text)) {
        apr_hash_set(listing->listed, text, APR_HASH_KEY_STRING, text);
        APR_ARRAY_PUSH(listing->queries, const char *) = text;
    }
}

static void list_function(listing_t *listing, const xp_symbol_info_t *callee, bool may_be_global)
{
    const char *backslash = memrchr(callee->name, '\\', callee->length);
    xp_symbol_info_t global;

    if (may_be_global && backslash != NULL && !(callee->flags & XP_SYMBOL_DECLARED) &&
        find_code(&global, listing->catalog, XP_SYMBOL_FUNCTION, 0, backslash + 1,
                  callee->length - (size_t)(backslash + 1 - callee->name))) {
        callee = &global;
    }
    list(listing, callee);
}

static const char *lower_name(const xp_symbol_info_t *info, apr_pool_t *pool)
{
    char *name = apr_pstrmemdup(pool, info->name, info->length);

    for (char *c = name; *c != '\0'; c++) {
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c | 0x20 : *c);
    }
    return name;
}

static void index_methods(listing_t *listing)
{
    xp_symbol_info_t info;
    xp_symbol_t symbol;

    listing->methods_by_name = apr_hash_make(listing->pool);
    for (uint32_t cursor = 0; (symbol = xp_catalog_next(&info, &cursor, listing->catalog)) != 0;) {
        if (info.kind == XP_SYMBOL_METHOD && !(info.flags & XP_SYMBOL_ABSTRACT)) {
            const char *name = lower_name(&info, listing->pool);
            apr_array_header_t *methods =
                apr_hash_get(listing->methods_by_name, name, APR_HASH_KEY_STRING);

            if (methods == NULL) {
                methods = apr_array_make(listing->pool, 1, sizeof symbol);
                apr_hash_set(listing->methods_by_name, name, APR_HASH_KEY_STRING, methods);
            }
            APR_ARRAY_PUSH(methods, xp_symbol_t) = symbol;
        }
    }
}

/* Every method of that name that has code, or NULL. */
static const apr_array_header_t *methods_named(listing_t *listing, const xp_symbol_info_t *callee)
{
    if (listing->methods_by_name == NULL) {
        index_methods(listing);
    }
    return apr_hash_get(listing->methods_by_name, lower_name(callee, listing->pool),
                        APR_HASH_KEY_STRING);
}

/* For an object of unknown class: the only method of that name. */
static void list_by_name(listing_t *listing, const xp_symbol_info_t *callee)
{
    const apr_array_header_t *methods = methods_named(listing, callee);
    xp_symbol_info_t info;

    if (methods != NULL && methods->nelts == 1 &&
        xp_catalog_read(&info, listing->catalog, APR_ARRAY_IDX(methods, 0, xp_symbol_t))) {
        list(listing, &info);
    }
}

/* An abstract method never runs, so list its implementations in the descendant classes. */
static bool list_implementations(listing_t *listing, const xp_symbol_info_t *callee)
{
    const apr_array_header_t *methods = methods_named(listing, callee);
    int found = 0;

    for (int i = 0; methods != NULL && i < methods->nelts && found < IMPLEMENTATIONS_MAX; i++) {
        xp_symbol_info_t info;
        lineage_t lineage;

        xp_catalog_read(&info, listing->catalog, APR_ARRAY_IDX(methods, i, xp_symbol_t));
        trace_lineage(&lineage, listing->catalog, info.owner);
        if (lineage_has(&lineage, callee->owner)) {
            list(listing, &info);
            found++;
        }
    }
    return found > 0;
}

static void list_magic_method(listing_t *listing, const lineage_t *lineage)
{
    xp_symbol_info_t info;

    if (find_inherited(&info, listing->catalog, lineage, "__call", strlen("__call")) ||
        find_inherited(&info, listing->catalog, lineage, "__callStatic", strlen("__callStatic"))) {
        list(listing, &info);
    }
}

static void list_method(listing_t *listing, const xp_symbol_info_t *callee, bool is_guess)
{
    bool is_constructor = strcmp(lower_name(callee, listing->pool), "__construct") == 0;
    xp_symbol_info_t info;
    lineage_t lineage;

    trace_lineage(&lineage, listing->catalog, callee->owner);
    if (find_inherited(&info, listing->catalog, &lineage, callee->name, callee->length)) {
        list(listing, &info);
    } else if (callee->owner == 0 || is_guess) {
        list_by_name(listing, callee);
    } else if (!lineage.complete) {
        list(listing, callee);
    } else if (!is_constructor && !list_implementations(listing, callee)) {
        list_magic_method(listing, &lineage);
    }
}

static bool find_caller(xp_symbol_info_t *info, const xp_catalog_t *catalog, const xp_mfa_t *mfa)
{
    xp_symbol_t class;
    lineage_t lineage;

    if (mfa->kind == XP_TARGET_FUNCTION) {
        return find_code(info, catalog, XP_SYMBOL_FUNCTION, 0, mfa->fun, strlen(mfa->fun));
    }
    class = xp_catalog_find(catalog, XP_SYMBOL_CLASS, 0, mfa->mod, strlen(mfa->mod));
    trace_lineage(&lineage, catalog, class);
    return find_inherited(info, catalog, &lineage, mfa->fun, strlen(mfa->fun));
}

apr_array_header_t *xp_callees_of(const xp_catalog_t *catalog, const xp_mfa_t *mfa,
                                  apr_pool_t *pool)
{
    listing_t listing = {.catalog = catalog,
                         .queries = apr_array_make(pool, 16, sizeof(const char *)),
                         .listed = apr_hash_make(pool),
                         .pool = pool};
    xp_symbol_info_t caller;

    if (!find_caller(&caller, catalog, mfa)) {
        return listing.queries;
    }
    for (size_t i = 0; i < caller.link_count; i++) {
        xp_symbol_t link = caller.links[i];
        bool unsure = (link & XP_SYMBOL_UNSURE) != 0;
        xp_symbol_info_t callee;

        xp_catalog_read(&callee, catalog, link & ~XP_SYMBOL_UNSURE);
        if (callee.kind == XP_SYMBOL_FUNCTION) {
            list_function(&listing, &callee, unsure);
        } else if (callee.kind == XP_SYMBOL_METHOD) {
            list_method(&listing, &callee, unsure);
        }
    }
    return listing.queries;
}
