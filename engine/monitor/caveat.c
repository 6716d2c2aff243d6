/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/caveat.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *names; /* Each followed by a space. */
    const char *explanation;
} caveats[] = {
    [XP_CAVEAT_NONE] = {"", ""},
    [XP_CAVEAT_SOME_CALLS] = {"array_slice chr constant define defined dirname extension_loaded "
                              "function_exists in_array ini_get is_callable ord ",
                              "is worked out while PHP compiles, where its arguments are "
                              "constants. Such calls never run, and are not counted."},
    [XP_CAVEAT_DIRECT_CALLS] =
        {"array_key_exists boolval call_user_func call_user_func_array count "
         "doubleval floatval func_get_args func_num_args get_called_class "
         "get_class gettype intval is_array is_bool is_double is_float "
         "is_int is_integer is_long is_null is_object is_resource is_scalar "
         "is_string sizeof strlen strval ",
         "is compiled into an opcode, so direct calls cannot be timed. Only "
         "callbacks and unqualified calls in a namespace are counted. "
         "Monitor the function that calls it."},
    [XP_CAVEAT_NO_FUNCTION] = {"array die echo empty eval exit include include_once isset list "
                               "print require require_once unset ",
                               "is a construct of the language, not a function, so it cannot be "
                               "timed. Monitor the function that uses it."},
};

static bool is_listed(const char *name, const char *names)
{
    size_t length = strlen(name);

    for (; *names; names = strchr(names, ' ') + 1) {
        if (strncasecmp(names, name, length) == 0 && names[length] == ' ') {
            return true;
        }
    }
    return false;
}

xp_caveat_t xp_monitor_caveat(const xp_mfa_t *mfa)
{
    for (xp_caveat_t caveat = XP_CAVEAT_SOME_CALLS; caveat <= XP_CAVEAT_NO_FUNCTION; caveat++) {
        if (mfa->kind == XP_TARGET_FUNCTION && is_listed(mfa->fun, caveats[caveat].names)) {
            return caveat;
        }
    }
    return XP_CAVEAT_NONE;
}

const char *xp_caveat_explanation(xp_caveat_t caveat)
{
    return caveats[caveat].explanation;
}
