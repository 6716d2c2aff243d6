/* SPDX-License-Identifier: Apache-2.0 */
/* The PHP extension itself: it passes PHP's life cycle on to the parts. */
#include "engine/php/core/probe.h"

#include <SAPI.h>
#include <ext/standard/info.h>
#include <php_main.h>

#include "engine/base/hot.h"
#include "engine/php/core/attachment.h"
#include "engine/php/core/command.h"
#include "engine/php/functions.h"
#include "engine/php/jobs/jobs.h"
#include "engine/php/patching/mode.h"

#define LOADED_LATE                                                                                \
    "xprof.so was loaded after PHP had started, as by a pool's php_admin_value[extension], so it " \
    "records nothing. Load it in php.ini instead."

static bool is_enabled;
static int (*next_activate)(void);
static bool has_parts XP_HOT_DATA;
static zend_result (*next_post_startup)(void);
static zend_op_array *(*next_compile_file)(zend_file_handle *file, int type)XP_HOT_DATA;

#define RUN_PART(index, step, ...)                                                                 \
    if (has_parts && xp_parts[index]->step) {                                                      \
        xp_parts[index]->step(__VA_ARGS__);                                                        \
    }

#define RUN_PARTS(step, ...)                                                                       \
    XP_UNROLLED for (size_t i = 0; i < XP_PART_COUNT; i++) RUN_PART(i, step, __VA_ARGS__)

#define RUN_PARTS_BACKWARDS(step, ...)                                                             \
    XP_UNROLLED for (size_t i = XP_PART_COUNT; i > 0; i--) RUN_PART(i - 1, step, __VA_ARGS__)

// clang-format off
PHP_INI_BEGIN()
    PHP_INI_ENTRY("xprof.patch", "1", PHP_INI_SYSTEM, NULL)
    PHP_INI_ENTRY("xprof.observer", "0", PHP_INI_SYSTEM, NULL)
    PHP_INI_ENTRY("xprof.state_dir", NULL, PHP_INI_SYSTEM, NULL)
    PHP_INI_ENTRY("xprof.cli", "auto", PHP_INI_SYSTEM, NULL)
    PHP_INI_ENTRY("xprof.attach_wait_ms", "5", PHP_INI_SYSTEM, NULL)
PHP_INI_END()
// clang-format on

static XP_HOT zend_op_array *compile_and_tell(zend_file_handle *handle, int type)
{
    RUN_PARTS_BACKWARDS(compiling, true)
    zend_op_array *file = next_compile_file(handle, type);
    RUN_PARTS(compiling, false)

    if (file) {
        /* A command is often run through a symlink of another name. */
        bool has_own_name = handle->filename && !handle->primary_script;

        RUN_PARTS(file_compiled, file, has_own_name ? handle->filename : file->filename)
    }
    return file;
}

static zend_result post_startup(void)
{
    zend_result result = next_post_startup ? next_post_startup() : SUCCESS;

    xp_mode_post_startup();
    RUN_PARTS(post_startup, )
    return result;
}

/** PHP-FPM may never call the RINIT of an extension that a pool loads, but it calls this. */
static int activate_and_decline(void)
{
    static bool has_logged;

    if (!has_logged && sapi_module.log_message) {
        has_logged = true;
        sapi_module.log_message("xprof: " LOADED_LATE, LOG_NOTICE);
    }
    xp_attachment_decline_request(LOADED_LATE);
    return next_activate();
}

static PHP_MINIT_FUNCTION(xprof)
{
    REGISTER_INI_ENTRIES();

    /* dl() and a pool's settings come too late: opcache has started, and workers are forked. */
    is_enabled = type == MODULE_PERSISTENT && !php_get_module_initialized();
    if (!is_enabled) {
#ifndef ZTS
        if (type == MODULE_PERSISTENT && sapi_module.activate) {
            next_activate = sapi_module.activate;
            sapi_module.activate = activate_and_decline;
        }
#endif
        return SUCCESS;
    }
    xp_command_startup();
#ifndef ZTS
    /* A command that may never be recorded gets no hook at all. */
    has_parts = !xp_command_ban();
#endif
    xp_attachment_startup();
    xp_mode_startup();
    RUN_PARTS(startup, )
    next_post_startup = zend_post_startup_cb;
    zend_post_startup_cb = post_startup;
    return SUCCESS;
}

static PHP_MSHUTDOWN_FUNCTION(xprof)
{
    if (is_enabled) {
        if (zend_compile_file == compile_and_tell) {
            zend_compile_file = next_compile_file;
        }
        RUN_PARTS_BACKWARDS(shutdown, )
        xp_attachment_shutdown();
        xp_mode_shutdown();
        next_compile_file = NULL;
        has_parts = false;
    } else if (sapi_module.activate == activate_and_decline) {
        sapi_module.activate = next_activate;
        xp_attachment_shutdown();
    }
    UNREGISTER_INI_ENTRIES();
    return SUCCESS;
}

#ifdef ZTS
/** One thread at a time tells /api/health why nothing is recorded. */
static void begin_request(void)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&is_taken)) {
        xp_attachment_decline_request(xp_mode_reason());
        atomic_flag_clear(&is_taken);
    }
}
#else
static void begin_request(void)
{
    xp_mode_begin_request();
    xp_attachment_begin_request(xp_mode_timing(), xp_mode_reason());

    /* No earlier: opcache wraps whatever is there at start-up, and then answers without it. */
    if (!next_compile_file && (xp_probe_segment() || (xp_is_command() && has_parts))) {
        next_compile_file = zend_compile_file;
        zend_compile_file = compile_and_tell;
    }
    RUN_PARTS(request_start, )
}
#endif

void xp_probe_begin_work(void)
{
    if (has_parts) {
        xp_attachment_begin_request(xp_mode_timing(), xp_mode_reason());
        xp_probe_continue_work();
    }
}

void xp_probe_continue_work(void)
{
    RUN_PARTS(work_start, )
}

void xp_probe_end_work(void)
{
    RUN_PARTS_BACKWARDS(work_end, )
}

static PHP_RINIT_FUNCTION(xprof)
{
    (void)type;
    (void)module_number;
    if (is_enabled) {
        begin_request();
    }
    return SUCCESS;
}

static PHP_RSHUTDOWN_FUNCTION(xprof)
{
    (void)type;
    (void)module_number;
    RUN_PARTS_BACKWARDS(request_end, )
    return SUCCESS;
}

static ZEND_MODULE_POST_ZEND_DEACTIVATE_D(xprof)
{
    RUN_PARTS_BACKWARDS(request_gone, )
    if (has_parts) {
        xp_attachment_end_request();
    }
    return SUCCESS;
}

static PHP_MINFO_FUNCTION(xprof)
{
    xp_timing_t timing = xp_mode_timing();
    const char *reason = is_enabled ? xp_mode_reason() : LOADED_LATE;

    php_info_print_table_start();
    php_info_print_table_row(2, "Version", XP_VERSION);
    php_info_print_table_row(2, "Attached to mod_xprof", xp_probe_segment() ? "yes" : "no");
    if (xp_is_command()) {
        const char *why_not = has_parts || xp_command_ban() ? xp_job_why_unrecorded() : reason;
        char *answer;

        spprintf(&answer, 0, "%s%s", why_not ? "no: " : "yes", why_not ? why_not : "");
        php_info_print_table_row(2, "This command would be recorded", answer);
        efree(answer);
    }
    php_info_print_table_row(2, "Monitors and call graphs",
                             timing == XP_TIMING_PATCH      ? "by patching"
                             : timing == XP_TIMING_OBSERVER ? "by the observer"
                                                            : reason);
    php_info_print_table_end();
    DISPLAY_INI_ENTRIES();
}

static zend_module_entry xprof_module_entry = {
    STANDARD_MODULE_HEADER,
    "xprof",
    xp_application_functions,
    PHP_MINIT(xprof),
    PHP_MSHUTDOWN(xprof),
    PHP_RINIT(xprof),
    PHP_RSHUTDOWN(xprof),
    PHP_MINFO(xprof),
    XP_VERSION,
    NO_MODULE_GLOBALS,
    ZEND_MODULE_POST_ZEND_DEACTIVATE_N(xprof),
    STANDARD_MODULE_PROPERTIES_EX,
};

ZEND_DLEXPORT zend_module_entry *get_module(void);
ZEND_GET_MODULE(xprof)
