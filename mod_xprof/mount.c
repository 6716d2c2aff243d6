/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/mount.h"

#include <apr_strings.h>
#include <http_core.h>
#include <http_request.h>

#include "engine/base/hot.h"
#include "mod_xprof/config.h"
#include "mod_xprof/request.h"
#include "mod_xprof/routes.h"

#define SAMPLE_ROUTE "/api/health"
#define MAX_PREFIX_SEGMENTS 16

static bool is_in_htaccess(void)
{
    return ap_state_query(AP_SQ_MAIN_STATE) == AP_SQ_MS_RUN_MPM;
}

const char *xp_mount_note_handler(cmd_parms *cmd, void *config, const char *handler)
{
    xp_section_t *section = &((xp_dir_config_t *)config)->section;
    const ap_directive_t *parent = cmd->directive->parent;

    section->sets_handler = true;
    section->is_mount = ap_cstr_casecmp(handler, XP_HANDLER) == 0 && !is_in_htaccess();
    if (section->is_mount && parent && ap_cstr_casecmpn(parent->directive, "<Location", 9) != 0 &&
        ap_cstr_casecmp(parent->directive, "<VirtualHost") != 0) {
        return apr_psprintf(cmd->pool,
                            "SetHandler " XP_HANDLER " belongs directly in a <Location> or "
                            "<LocationMatch> section, not in %s>",
                            parent->directive);
    }
    return NULL;
}

const char *xp_mount_note_require(cmd_parms *cmd, void *config, const char *arguments)
{
    xp_section_t *section = &((xp_dir_config_t *)config)->section;

    (void)arguments;
    section->has_require = true;
    section->guarded_methods |= cmd->limited;
    return NULL;
}

static bool matches(const ap_regex_t *regex, const char *path)
{
    return ap_regexec(regex, path, 0, NULL, 0) == 0;
}

/** Whether a section was written for the profiler, or for a part of the site that includes it. */
static bool is_within(const xp_section_t *section, const xp_section_t *mount)
{
    if (!section->path || !mount->path) {
        return false;
    }
    if (section->regex) {
        return !matches(section->regex, "/") && !matches(section->regex, "/index.html");
    }
    return mount->regex ? matches(mount->regex, section->path)
                        : strncmp(section->path, mount->path, strlen(mount->path)) == 0;
}

xp_section_t xp_section_merge(const xp_section_t *base, const xp_section_t *add)
{
    xp_section_t merged = add->sets_handler ? *add : *base;

    /* A later Require replaces the mount's own, so `<Location /> Require all granted` opens it. */
    if (!add->sets_handler && add->has_require) {
        merged.guarded_methods &= is_within(add, base) ? add->guarded_methods : 0;
    }
    return merged;
}

static bool stands_beside_site(const ap_regex_t *regex)
{
    const xp_route_t *route = xp_routes;

    while (route->pattern && !matches(regex, route->pattern)) {
        route++;
    }
    return route->pattern && !matches(regex, "/");
}

/** A regular expression for exactly the paths of our routes. */
static const char *routes_expression(apr_pool_t *pool)
{
    const char *expression = "";

    for (const xp_route_t *route = xp_routes; route->pattern; route++) {
        const char *rest = route->pattern + 1;

        expression = apr_pstrcat(pool, expression, route == xp_routes ? "" : "|", NULL);
        while (*rest) {
            const char *segment = ap_getword(pool, &rest, '/');

            expression = segment[0] == ':'
                             ? apr_pstrcat(pool, expression, "/[^/]+", NULL)
                             : apr_pstrcat(pool, expression, "/\\Q", segment, "\\E", NULL);
        }
    }
    return expression;
}

/**
 * Make the section match the profiler's routes alone. `^/(api/|prof)` also matches
 * /profiles-of-staff.php. The handler could not just decline that request: it has displaced PHP's
 * handler by then, and httpd would send the script's source.
 */
static const char *narrow_to_routes(core_dir_config *core, apr_pool_t *pool)
{
    const char *expression =
        apr_psprintf(pool, "^(?=(?:%s)$).*?(?:%s)", routes_expression(pool), core->d);

    core->r = ap_pregcomp(pool, expression, AP_REG_EXTENDED);
    return core->r ? NULL : "of SetHandler " XP_HANDLER " is too complex an expression";
}

static const char *describe_section(xp_section_t *section, core_dir_config *core, apr_pool_t *pool)
{
    section->path = core->d;
    section->regex = core->r;
    if (section->is_mount && !core->r && core->d_is_fnmatch) {
        return "of SetHandler " XP_HANDLER
               " has a wildcard; give a plain prefix, or use <LocationMatch>";
    }
    if (section->is_mount && core->r && stands_beside_site(core->r)) {
        section->is_at_root = true;
        return narrow_to_routes(core, pool);
    }
    return NULL;
}

static int describe_sections(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp,
                             server_rec *main_server)
{
    (void)plog;
    (void)ptemp;
    for (server_rec *server = main_server; server; server = server->next) {
        const core_server_config *core = ap_get_core_module_config(server->module_config);

        for (int i = 0; i < core->sec_url->nelts; i++) {
            ap_conf_vector_t *vector = APR_ARRAY_IDX(core->sec_url, i, ap_conf_vector_t *);
            xp_dir_config_t *config = ap_get_module_config(vector, &xprof_module);

            /* Virtual hosts share the main server's sections. */
            if (!config || config->section.path) {
                continue;
            }
            const char *error =
                describe_section(&config->section, ap_get_core_module_config(vector), pconf);
            if (!error && config->sites) {
                /* A mistyped path would otherwise leave the real section open to every site. */
                error = config->section.is_mount
                            ? xp_sites_finish(config->sites, main_server, pconf)
                            : "has XProfSites, but no SetHandler " XP_HANDLER;
            }
            if (error) {
                ap_log_error(APLOG_MARK, APLOG_STARTUP | APLOG_CRIT, 0, NULL,
                             "The location \"%s\" %s", config->section.path, error);
                return HTTP_INTERNAL_SERVER_ERROR;
            }
        }
    }
    return OK;
}

/** The fewest leading segments under which the expression matches a route. */
static size_t regex_prefix_length(const ap_regex_t *regex, const char *uri, apr_pool_t *pool)
{
    size_t length = 0;

    for (int i = 0; i < MAX_PREFIX_SEGMENTS; i++) {
        if (matches(regex, apr_psprintf(pool, "%.*s" SAMPLE_ROUTE, (int)length, uri))) {
            return length;
        }
        if (uri[length] == '\0') {
            break;
        }
        length += 1 + strcspn(uri + length + 1, "/");
    }
    return 0;
}

const char *xp_mount_prefix(request_rec *r)
{
    const xp_section_t *section = &xp_dir_config(r)->section;

    if (!section->path || section->is_at_root) {
        return "";
    }
    size_t length = section->regex ? regex_prefix_length(section->regex, r->uri, r->pool)
                                   : strnlen(r->uri, strlen(section->path));
    while (length > 0 && r->uri[length - 1] == '/') {
        length--;
    }
    return apr_pstrmemdup(r->pool, r->uri, length);
}

/** httpd forgets the <Location> sections between this hook and map_to_storage. */
static XP_HOT int note_mounted_uri(request_rec *r)
{
    if (xp_dir_config(r)->section.is_mount && !r->main) {
        xp_request_state(r)->mounted_uri = r->uri;
    }
    return DECLINED;
}

/**
 * Skip the directory walk, so that no .htaccess rewrites our routes to the site's index.php.
 * The server's own redirects and rewrites have had their turn, and authorization is to come.
 */
static XP_HOT int claim(request_rec *r)
{
    xp_request_state_t *state = xp_request_state(r);

    if (r->main || r->proxyreq || !state->mounted_uri || strcmp(state->mounted_uri, r->uri) != 0) {
        return DECLINED;
    }
    state->is_ours = true;
    return OK;
}

void xp_mount_register_hooks(void)
{
    static const char *const after_trace_method[] = {"http_core.c", NULL};

    ap_hook_check_config(describe_sections, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_translate_name(note_mounted_uri, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_map_to_storage(claim, after_trace_method, NULL, APR_HOOK_MIDDLE);
}
