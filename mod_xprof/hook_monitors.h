/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_HOOK_MONITORS_H
#define XP_MOD_XPROF_HOOK_MONITORS_H

/**
 * Monitors of httpd's hooks and of the whole request. Each child swaps a monitored hook's
 * function for a trampoline of ours, so that hooks that nobody watches cost nothing.
 */
void xp_hook_monitors_register_hooks(void);

#endif
