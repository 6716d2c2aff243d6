/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/sites.h"

#include <apr_strings.h>

#include "mod_xprof/config.h"

#define NAME_AT(names, i) APR_ARRAY_IDX(names, i, const char *)

const char *xp_sites_add(cmd_parms *cmd, void *dir_config, const char *name)
{
    xp_dir_config_t *config = dir_config;
    const ap_directive_t *parent = cmd->directive->parent;

    /* The routes skip <Directory> and <Files>, so a limit there would have no effect. */
    if (!parent || ap_cstr_casecmpn(parent->directive, "<Location", 9) != 0) {
        return "XProfSites belongs directly in the <Location> that has SetHandler " XP_HANDLER;
    }
    if (name[0] == '\0' || strpbrk(name, "*?/:,")) {
        return apr_psprintf(cmd->pool,
                            "XProfSites takes each site's ServerName, without a scheme, a port or "
                            "a wildcard, not \"%s\"",
                            name);
    }
    if (!config->sites) {
        config->sites = apr_pcalloc(cmd->pool, sizeof *config->sites);
        config->sites->names = apr_array_make(cmd->pool, 4, sizeof(const char *));
    }
    APR_ARRAY_PUSH(config->sites->names, const char *) = name;
    return NULL;
}

bool xp_sites_include(const xp_sites_t *sites, const char *vhost)
{
    return !sites || (vhost && ap_array_str_contains(sites->names, vhost));
}

const char *xp_site_named(const server_rec *servers, const char *name)
{
    for (const server_rec *server = servers; server; server = server->next) {
        if (server->server_hostname && ap_cstr_casecmp(server->server_hostname, name) == 0) {
            return server->server_hostname;
        }
    }
    return NULL;
}

/* Traces hold the name in the case that ServerName has. @return whether this server has the site */
static bool add_spellings(apr_array_header_t *names, const char *name, const server_rec *servers)
{
    bool is_known = false;

    for (const server_rec *server = servers; server; server = server->next) {
        const char *spelling = server->server_hostname;

        if (spelling && ap_cstr_casecmp(spelling, name) == 0) {
            is_known = true;
            if (!ap_array_str_contains(names, spelling)) {
                APR_ARRAY_PUSH(names, const char *) = spelling;
            }
        }
    }
    return is_known;
}

const char *xp_sites_finish(xp_sites_t *sites, server_rec *main_server, apr_pool_t *pool)
{
    const xp_server_config_t *config =
        ap_get_module_config(main_server->module_config, &xprof_module);
    const apr_array_header_t *given = sites->names;
    xp_problem_t problem;

    sites->names = apr_array_make(pool, given->nelts, sizeof(const char *));
    for (int i = 0; i < given->nelts; i++) {
        if (add_spellings(sites->names, NAME_AT(given, i), main_server)) {
            continue;
        }
        /* No error: a disabled site must not stop httpd, and in a fleet another server has it. */
        APR_ARRAY_PUSH(sites->names, const char *) = NAME_AT(given, i);
        if (!config->cluster) {
            ap_log_error(APLOG_MARK, APLOG_STARTUP | APLOG_WARNING, 0, NULL,
                         "XProfSites: no virtual host has the ServerName %s", NAME_AT(given, i));
        }
    }
    sites->filter_text = "";
    for (int i = 0; i < sites->names->nelts; i++) {
        sites->filter_text =
            apr_pstrcat(pool, sites->filter_text, i > 0 ? " OR " : "",
                        "vhost = ", xp_filter_quote(NAME_AT(sites->names, i), pool), NULL);
    }
    return xp_filter_parse(&sites->filter, &problem, sites->filter_text, NULL, pool)
               ? NULL
               : "has too many names in XProfSites";
}
