/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/shell.h"

#include "engine/base/ascii.h"

/* These run the program that follows them, unless an option comes first. */
static const char *const LAUNCHERS[] = {"exec", "env", "nice", "nohup", "sudo", "time", NULL};

/* These only prepare for the command after the next `;` or `&&`. */
static const char *const PREPARATIONS[] = {"cd", "export", "umask", "ulimit", NULL};

static bool ends_command(char c)
{
    return c == ';' || c == '&' || c == '|' || c == '\n';
}

/* The length of the first word, or 0 if it has a substitution, whose end is hard to find. */
static size_t word_length(const char *text, size_t length)
{
    char quote = '\0';

    for (size_t i = 0; i < length; i++) {
        char c = text[i];

        if (quote == '\'') {
            quote = (char)(c == '\'' ? '\0' : quote);
        } else if (c == '`' || c == '(' || c == '{') {
            return 0;
        } else if (c == '\\') {
            i++;
        } else if (c == '"' || (c == '\'' && quote == '\0')) {
            quote = (char)(quote == c ? '\0' : c);
        } else if (quote == '\0' && (xp_is_space(c) || ends_command(c))) {
            return i;
        }
    }
    return length;
}

void xp_program_name(char name[XP_PROGRAM_NAME_SIZE], const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    size_t kept = 0;

    for (const char *at = slash ? slash + 1 : path; at < path + length; at++) {
        if (*at == '\'' || *at == '"') {
            continue;
        }
        if (kept == XP_PROGRAM_NAME_SIZE - 1 ||
            !(xp_is_alnum(*at) || *at == '.' || *at == '_' || *at == '-' || *at == '+')) {
            kept = 0;
            break;
        }
        name[kept++] = *at;
    }
    name[kept] = '\0';
}

void xp_shell_program(char name[XP_PROGRAM_NAME_SIZE], const char *command, size_t length)
{
    const char *end = command + length;
    bool is_preparation = false;

    name[0] = '\0';
    for (const char *at = command; at < end;) {
        if (xp_is_space(*at) || ends_command(*at)) {
            is_preparation &= !ends_command(*at);
            at++;
            continue;
        }
        size_t word = word_length(at, (size_t)(end - at));

        if (word == 0 || (*at == '-' && !is_preparation)) {
            return;
        }
        if (!is_preparation && !memchr(at, '=', word)) {
            xp_program_name(name, at, word);
            is_preparation = xp_is_any_word(name, strlen(name), PREPARATIONS);
            if (!is_preparation && !xp_is_any_word(name, strlen(name), LAUNCHERS)) {
                return;
            }
        }
        at += word;
    }
}
