/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/address.h"

#include <string.h>

#include <apr_cstr.h>
#include <apr_escape.h>
#include <apr_strings.h>
#include <apr_uri.h>

#define MAX_PREFIX 64
#define MAX_SHARDS 256

static const char *unescape(const char *text, apr_pool_t *pool)
{
    return text ? apr_punescape_url(pool, text, NULL, NULL, 0) : "";
}

static bool add_node(xp_cluster_address_t *address, xp_problem_t *problem, const char *text,
                     apr_pool_t *pool)
{
    xp_cluster_node_t *node = &address->nodes[address->node_count];
    apr_uri_t uri;

    if (address->node_count == XP_CLUSTER_MAX_NODES) {
        return xp_problem_set(problem, 0, "it takes at most %d URLs", XP_CLUSTER_MAX_NODES);
    }
    /* An @ in the path is a password with a slash in it, which must not be shown as a path. */
    if (apr_uri_parse(pool, text, &uri) != APR_SUCCESS || !uri.scheme || !uri.hostname ||
        !uri.hostname[0] || uri.query || uri.fragment || (uri.path && strchr(uri.path, '@')) ||
        (apr_cstr_casecmp(uri.scheme, "http") != 0 && apr_cstr_casecmp(uri.scheme, "https") != 0) ||
        !unescape(uri.user, pool) || !unescape(uri.password, pool)) {
        return xp_problem_set(problem, 0,
                              "URL %d is not like https://user:password@host:9200 (percent-encode "
                              "any of / ? # @ %% in a password)",
                              address->node_count + 1);
    }
    char *url = apr_uri_unparse(pool, &uri, APR_URI_UNP_OMITUSERINFO);
    for (size_t end = strlen(url); url[end - 1] == '/'; end--) {
        url[end - 1] = '\0';
    }
    *node = (xp_cluster_node_t){url, uri.user ? unescape(uri.user, pool) : NULL,
                                unescape(uri.password, pool)};
    address->node_count++;
    return true;
}

static bool set_prefix(xp_cluster_address_t *address, xp_problem_t *problem, const char *prefix)
{
    size_t length = strspn(prefix, "abcdefghijklmnopqrstuvwxyz0123456789_");

    address->prefix = prefix;
    return (length > 0 && length <= MAX_PREFIX && !prefix[length] && prefix[0] != '_') ||
           xp_problem_set(problem, 0,
                          "prefix= takes up to %d of a-z, 0-9 and _, not starting with _",
                          MAX_PREFIX);
}

static bool add_argument(xp_cluster_address_t *address, xp_problem_t *problem, const char *text,
                         apr_pool_t *pool)
{
    const char *value;

    if ((value = apr_cstr_skip_prefix(text, "prefix="))) {
        return set_prefix(address, problem, value);
    }
    if ((value = apr_cstr_skip_prefix(text, "shards="))) {
        return (apr_cstr_atoi(&address->shards, value) == APR_SUCCESS && address->shards >= 1 &&
                address->shards <= MAX_SHARDS) ||
               xp_problem_set(problem, 0, "shards= takes a number from 1 to %d", MAX_SHARDS);
    }
    if ((value = apr_cstr_skip_prefix(text, "ca="))) {
        address->ca_file = value;
        return value[0] == '/' || xp_problem_set(problem, 0, "ca= takes a file's absolute path");
    }
    return add_node(address, problem, text, pool);
}

bool xp_cluster_address_parse(xp_cluster_address_t *address, xp_problem_t *problem,
                              char *const *arguments, int count, apr_pool_t *pool)
{
    *address = (xp_cluster_address_t){.prefix = "xprof", .shards = 2};
    for (int i = 0; i < count; i++) {
        if (!add_argument(address, problem, apr_pstrdup(pool, arguments[i]), pool)) {
            return false;
        }
    }
    return address->node_count > 0 || xp_problem_set(problem, 0, "it needs the URL of a node");
}
