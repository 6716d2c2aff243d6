/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_COMMAND_LINE_H
#define XP_PHP_VALUES_COMMAND_LINE_H

#include "engine/redact/redact.h"

/* The arguments of the command-line PHP. docs/jobs.md states the rules. */

/** Add the values of options such as `--password`. */
void xp_command_line_learn(xp_secrets_t *secrets);

/** Whether the text may repeat the command line, as sudo's variable SUDO_COMMAND does. */
bool xp_command_line_may_be_in(const char *text);

/** The script's file name and its subcommand, such as "artisan report:daily". */
void xp_command_line_write_name(xp_text_t *out, const xp_secrets_t *secrets);

/** The script's file name and all its arguments, redacted. */
void xp_command_line_write(xp_text_t *out, const xp_secrets_t *secrets);

#endif
