/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/patching/mode.h"

#include "engine/php/patching/breakpoint.h"
#include "engine/php/patching/patch_lease.h"

#define ADVICE " Set xprof.observer=1 in php.ini and restart PHP."

static bool has_opcache;
static bool can_patch; /* As PHP was started. */
static xp_timing_t timing;
static const char *reason = "";

xp_timing_t xp_mode_timing(void)
{
    return timing;
}

const char *xp_mode_reason(void)
{
    return reason;
}

/** "" for a setting that does not exist, as opcache's do not without opcache. */
static const char *setting(const char *name)
{
    const char *value = zend_ini_string((char *)name, strlen(name), 0);

    return value ? value : "";
}

static bool is_on(const char *name)
{
    const char *value = setting(name);

    return strcasecmp(value, "on") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "true") == 0 || strtol(value, NULL, 0) != 0;
}

/** Any script can turn the JIT on if it has a buffer, unless it is "disable". */
bool xp_mode_can_jit(void)
{
    return is_on("opcache.enable") && is_on("opcache.jit_buffer_size") &&
           strcasecmp(setting("opcache.jit"), "disable") != 0;
}

static const char *obstacle_in_settings(void)
{
    if (!is_on("xprof.patch")) {
        return "xprof.patch=0 forbids patching." ADVICE;
    }
    if (xp_mode_can_jit()) {
        return "Patching cannot see code that opcache's JIT has compiled." ADVICE;
    }
    if (has_opcache && is_on("opcache.protect_memory")) {
        return "opcache.protect_memory forbids patching." ADVICE;
    }
    if (has_opcache && setting("opcache.file_cache")[0]) {
        return "opcache.file_cache could save a patch to disk." ADVICE;
    }
    return NULL;
}

static void patch_unless(const char *obstacle)
{
    timing = obstacle ? XP_TIMING_NONE : XP_TIMING_PATCH;
    reason = obstacle ? obstacle : "";
}

void xp_mode_startup(void)
{
    can_patch = false;
#ifdef ZTS
    reason = "This PHP is thread-safe (ZTS), so it yields no samples, queries, monitors or call "
             "graphs. Use a non-thread-safe build, such as PHP-FPM.";
#else
    timing = is_on("xprof.observer") ? XP_TIMING_OBSERVER : XP_TIMING_NONE;
    reason = "";
#endif
}

void xp_mode_post_startup(void)
{
    if (timing != XP_TIMING_NONE || reason[0]) {
        return;
    }
    has_opcache = is_on("opcache.enable");

    const char *obstacle = obstacle_in_settings();
    if (!obstacle && !(xp_breakpoints_self_test() && xp_patch_leases_create())) {
        obstacle = "Patching needs x86-64 and PHP's hybrid VM, and failed its self-test." ADVICE;
    }
    can_patch = !obstacle;
    patch_unless(obstacle);
}

void xp_mode_begin_request(void)
{
    if (can_patch) {
        patch_unless(obstacle_in_settings());
    }
}

void xp_mode_shutdown(void)
{
    xp_patch_leases_destroy();
}
