/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/patching/mode.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "engine/php/core/command.h"
#include "engine/php/patching/breakpoint.h"
#include "engine/php/patching/patch_lease.h"

#define ADVICE " Set xprof.observer=1 in php.ini and restart PHP."
#define OR_OBSERVER ", or else set xprof.observer=1, which slows every request. Then restart PHP."

#define JIT_IS_ON                                                                                  \
    "Patching cannot see code that opcache's JIT has compiled. Set opcache.jit=off in php.ini if " \
    "the site gains little from the JIT" OR_OBSERVER
#define JIT_WAS_TURNED_ON                                                                          \
    "A script, pool or virtual host turned opcache's JIT on, and patching cannot see its code. "   \
    "Remove that setting" OR_OBSERVER

static bool has_opcache;
static bool can_patch; /* As PHP was started. */
static xp_timing_t timing;
static const char *reason = "";

/*
 * The JIT takes only code that is compiled while it is on, but every worker that shares the opcache
 * may then run that code. So the worker that turns it on sets this shared flag, before it compiles
 * anything, and nobody patches from then on. NULL if the JIT cannot be turned on.
 */
static atomic_bool *was_jit_turned_on;
static ZEND_INI_MH((*next_on_jit_setting));

static bool has_jit_ended_patching(void)
{
    return was_jit_turned_on && timing == XP_TIMING_PATCH && *was_jit_turned_on;
}

xp_timing_t xp_mode_timing(void)
{
    return has_jit_ended_patching() ? XP_TIMING_NONE : timing;
}

bool xp_mode_may_unpatch(void)
{
    return timing == XP_TIMING_PATCH;
}

const char *xp_mode_reason(void)
{
    return has_jit_ended_patching() ? JIT_WAS_TURNED_ON : reason;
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

bool xp_mode_is_opcache_on(void)
{
    return is_on("opcache.enable") && (!xp_is_command() || is_on("opcache.enable_cli"));
}

/** Any script can turn the JIT on if it has a buffer, unless it is "disable". */
bool xp_mode_can_jit(void)
{
    return xp_mode_is_opcache_on() && is_on("opcache.jit_buffer_size") &&
           strcasecmp(setting("opcache.jit"), "disable") != 0;
}

static bool means_jit_on(const char *value)
{
    static const char *const off[] = {"", "0", "off", "no", "false", "disable"};

    for (size_t i = 0; i < sizeof off / sizeof *off; i++) {
        if (strcasecmp(value, off[i]) == 0) {
            return false;
        }
    }
    return true;
}

static ZEND_INI_MH(on_jit_setting)
{
    int result = next_on_jit_setting(entry, new_value, mh_arg1, mh_arg2, mh_arg3, stage);

    if (result == SUCCESS && was_jit_turned_on && new_value && means_jit_on(ZSTR_VAL(new_value))) {
        *was_jit_turned_on = true;
    }
    return result;
}

/** ini_set(), .user.ini, a pool and a virtual host all go through the setting's handler. */
static bool watch_jit_setting(void)
{
    zend_ini_entry *entry = zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL("opcache.jit"));

    if (!entry || !entry->on_modify) {
        return false;
    }
    void *memory = mmap(NULL, sizeof *was_jit_turned_on, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return false;
    }
    was_jit_turned_on = memory;
    next_on_jit_setting = entry->on_modify;
    entry->on_modify = on_jit_setting;
    return true;
}

static const char *obstacle_in_settings(void)
{
    if (!is_on("xprof.patch")) {
        return "xprof.patch=0 forbids patching. Remove it" OR_OBSERVER;
    }
    if (has_opcache && is_on("opcache.protect_memory")) {
        return "opcache.protect_memory forbids patching. Turn it off" OR_OBSERVER;
    }
    if (has_opcache && setting("opcache.file_cache")[0]) {
        return "opcache.file_cache could save a patch to disk. Remove it" OR_OBSERVER;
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
    has_opcache = xp_mode_is_opcache_on();

    const char *obstacle = obstacle_in_settings();
    if (!obstacle && xp_mode_can_jit() &&
        (means_jit_on(setting("opcache.jit")) || !watch_jit_setting())) {
        obstacle = JIT_IS_ON;
    }
    if (!obstacle && !(xp_breakpoints_self_test() && xp_patch_leases_create())) {
        obstacle =
            "Patching needs x86-64 or arm64 and PHP's hybrid VM, and failed its self-test." ADVICE;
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
    if (was_jit_turned_on) {
        munmap((void *)was_jit_turned_on, sizeof *was_jit_turned_on);
        was_jit_turned_on = NULL;
    }
}
