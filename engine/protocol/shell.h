/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_SHELL_H
#define XP_PROTOCOL_SHELL_H

#include <stddef.h>

#define XP_PROGRAM_NAME_SIZE 64

/**
 * The file name of the program that a shell command runs, such as "git" for
 * `cd /srv && LANG=C /usr/bin/git pull`. It is "" if in doubt, since any other word may be a
 * secret.
 */
void xp_shell_program(char name[XP_PROGRAM_NAME_SIZE], const char *command, size_t length);

/** The same for a program's path, which no shell reads. */
void xp_program_name(char name[XP_PROGRAM_NAME_SIZE], const char *path, size_t length);

#endif
