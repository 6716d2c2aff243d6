/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_CONFIG_H
#define XP_MOD_XPROF_CONFIG_H

#include "mod_xprof/module.h"

#include "engine/base/settings.h"
#include "mod_xprof/mount.h"
#include "mod_xprof/sites.h"

typedef enum {
    XP_TRACE_UNSET, /* The same as On. */
    XP_TRACE_OFF,
    XP_TRACE_SHARE, /* On is a share of XP_SHARE_ALL. */
} xp_trace_mode_t;

/** What may differ from one section to another. */
typedef struct {
    xp_trace_mode_t trace_mode;
    uint32_t trace_share;
    xp_section_t section;
    xp_sites_t *sites;                /* XProfSites, or NULL. */
    apr_table_t *labels;              /* A virtual host's own XProfLabel lines, or NULL. */
    apr_array_header_t *source_links; /* XProfSourceLink, or NULL. */
} xp_dir_config_t;

/** The main server's; virtual hosts may not change it. */
typedef struct {
    xp_settings_t settings;
    const struct xp_cluster_address_t *cluster; /* XProfStore, or NULL. */
    apr_array_header_t *receivers;              /* XProfAlert's xp_receiver_t, or NULL. */
} xp_server_config_t;

extern const command_rec xp_directives[];

void *xp_config_create_dir(apr_pool_t *pool, char *path);
void *xp_config_merge_dir(apr_pool_t *pool, void *base, void *add);
void *xp_config_create_server(apr_pool_t *pool, server_rec *server);

static inline const xp_dir_config_t *xp_dir_config(const request_rec *r)
{
    return ap_get_module_config(r->per_dir_config, &xprof_module);
}

/** The labels of the request's virtual host, which add to the server's; or NULL. */
static inline const apr_table_t *xp_site_labels(const request_rec *r)
{
    const xp_dir_config_t *config = ap_get_module_config(r->server->lookup_defaults, &xprof_module);

    return config->labels;
}

#endif
