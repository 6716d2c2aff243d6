/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/command.h"

#include <php.h>
#include <SAPI.h>

#include <sys/stat.h>

#include "engine/base/hot.h"
#include "engine/shm/handover.h"

static bool is_command XP_HOT_DATA;
static bool allows_any_user;
static const char *ban;

void xp_command_startup(void)
{
    bool is_auto;

    is_command = strcmp(sapi_module.name, "cli") == 0;
    if (!is_command) {
        return;
    }
    is_auto = strcasecmp(INI_STR("xprof.cli"), "auto") == 0;
    allows_any_user = !is_auto;

    /* The web user can write to the segment, and so must have no way to steer root. */
    if (getuid() == 0 || geteuid() == 0) {
        ban = "root's commands are never recorded. Run it as httpd's user.";
    } else if (!is_auto && INI_INT("xprof.cli") != 1) {
        ban = "xprof.cli is neither auto nor 1.";
    }
}

bool xp_is_command(void)
{
    return is_command;
}

const char *xp_command_ban(void)
{
    return ban;
}

const char *xp_command_state_dir(void)
{
    const char *setting = INI_STR("xprof.state_dir");

    return setting && setting[0] ? setting : XP_DEFAULT_STATE_DIR;
}

const char *xp_command_obstacle(void)
{
    static char message[1024];
    char path[768];
    struct stat socket;

    if (ban) {
        return ban;
    }
    snprintf(path, sizeof path, "%s/" XP_HANDOVER_SOCKET, xp_command_state_dir());
    if (stat(path, &socket) != 0) {
        snprintf(
            message, sizeof message,
            errno == EACCES
                ? "this user may not open %s. Run it as httpd's user."
                : "%s does not exist. Start httpd, or set xprof.state_dir to its XProfStateDir.",
            path);
        return message;
    }
    /* Whoever can write to the segment can watch the command's functions and their arguments. */
    if (!allows_any_user && socket.st_uid != geteuid()) {
        return "it does not run as httpd's user. Set xprof.cli=1 to record other users too.";
    }
    return NULL;
}
