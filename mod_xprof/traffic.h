/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_TRAFFIC_H
#define XP_MOD_XPROF_TRAFFIC_H

/** Count each of the site's requests for /metrics, whether it is traced or not. */
void xp_traffic_register_hooks(void);

#endif
