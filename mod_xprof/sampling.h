/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_SAMPLING_H
#define XP_MOD_XPROF_SAMPLING_H

/** Makes each child take part in /prof sessions. */
void xp_sampling_register_hooks(void);

#endif
