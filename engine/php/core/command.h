/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_COMMAND_H
#define XP_PHP_CORE_COMMAND_H

#include <stdbool.h>

/* Decides whether a run of the command-line PHP may use httpd's segment. */

/** In MINIT, before the functions below. */
void xp_command_startup(void);

/** Whether this process is the command-line PHP. */
bool xp_is_command(void);

/** Why this command must never touch a segment, or NULL. Also NULL if it is no command. */
const char *xp_command_ban(void);

/** Why it cannot ask httpd for the segment at present, or NULL. It lasts until the next call. */
const char *xp_command_obstacle(void);

/** Where the command looks for httpd. */
const char *xp_command_state_dir(void);

#endif
