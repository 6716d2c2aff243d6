/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_JOBS_PCNTL_H
#define XP_PHP_JOBS_PCNTL_H

/* Ends a command's recording before those functions of pcntl that it cannot last through. */

/** Once every extension is loaded. */
void xp_pcntl_install(void);
void xp_pcntl_uninstall(void);

#endif
