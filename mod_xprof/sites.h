/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_SITES_H
#define XP_MOD_XPROF_SITES_H

#include "mod_xprof/module.h"

#include "engine/trace/filter/filter.h"

/**
 * The virtual hosts to which XProfSites limits a section. NULL stands for the whole server.
 *
 * The dispatcher refuses such a section every route that lacks XP_BY_SITE (routes.h). A route that
 * has the flag and reads traces through trace_request.h is limited by the store's reader. For any
 * other data, the route must ask xp_sites_include().
 */
typedef struct {
    apr_array_header_t *names; /* const char *, each as a ServerName spells it */
    const char *filter_text;   /* A filter that matches these sites' traces, */
    const xp_filter_t *filter; /* and the same parsed. */
} xp_sites_t;

/** The directive XProfSites, for each of its arguments. */
const char *xp_sites_add(cmd_parms *cmd, void *dir_config, const char *name);

/** Complete the sites once the whole configuration is read. @return NULL, or what is wrong */
const char *xp_sites_finish(xp_sites_t *sites, server_rec *main_server, apr_pool_t *pool);

/** @param vhost a ServerName. What belongs to no site has "" or NULL, and is never included. */
bool xp_sites_include(const xp_sites_t *sites, const char *vhost);

/** The ServerName of one of this server's sites, in its own case; or NULL. */
const char *xp_site_named(const server_rec *servers, const char *name);

#endif
