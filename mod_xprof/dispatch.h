/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_DISPATCH_H
#define XP_MOD_XPROF_DISPATCH_H

/** The handler xprof-api: checks access, finds the route and reads its parameters. */
void xp_dispatch_register_hooks(void);

#endif
