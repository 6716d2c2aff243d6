/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_MOUNT_H
#define XP_MOD_XPROF_MOUNT_H

#include "mod_xprof/module.h"

/**
 * Finds where the configuration mounts the profiler's routes, and what guards them there. httpd
 * gives a directive to every module that declares it, so this module declares SetHandler and
 * Require too, and records where they stand.
 */
typedef struct {
    const char *path;        /* The <Location>; NULL outside one. */
    const ap_regex_t *regex; /* If that is a <LocationMatch>. */
    bool is_at_root;         /* A mount whose routes stand among the paths of a site. */
    bool sets_handler;
    bool is_mount;               /* The handler is ours, and not by a .htaccess file. */
    bool has_require;            /* For any method. */
    apr_int64_t guarded_methods; /* Those under a Require of the mount's own. */
} xp_section_t;

const char *xp_mount_note_handler(cmd_parms *cmd, void *config, const char *handler);
const char *xp_mount_note_require(cmd_parms *cmd, void *config, const char *arguments);

xp_section_t xp_section_merge(const xp_section_t *base, const xp_section_t *add);

/** The part of a mounted request's path before the route: "/xprof", or "" at the root. */
const char *xp_mount_prefix(request_rec *r);

void xp_mount_register_hooks(void);

#endif
