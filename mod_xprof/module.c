/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/module.h"

#include "mod_xprof/admission.h"
#include "mod_xprof/config.h"
#include "mod_xprof/dispatch.h"
#include "mod_xprof/hook_monitors.h"
#include "mod_xprof/mount.h"
#include "mod_xprof/sampling.h"
#include "mod_xprof/server.h"
#include "mod_xprof/traffic.h"
#include "mod_xprof/tracing.h"
#include "mod_xprof/workers.h"

static void register_hooks(apr_pool_t *pool)
{
    (void)pool;
    xp_server_register_hooks();
    xp_mount_register_hooks();
    xp_admission_register_hooks();
    xp_workers_register_hooks();
    xp_dispatch_register_hooks();
    xp_traffic_register_hooks();
    xp_tracing_register_hooks();
    xp_hook_monitors_register_hooks();
    xp_sampling_register_hooks();
}

module xprof_module = {
    STANDARD20_MODULE_STUFF,
    .create_dir_config = xp_config_create_dir,
    .merge_dir_config = xp_config_merge_dir,
    .create_server_config = xp_config_create_server,
    .cmds = xp_directives,
    .register_hooks = register_hooks,
};
