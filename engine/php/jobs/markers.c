/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/jobs/markers.h"

#include <zend_exceptions.h>
#include <zend_observer.h>

#include "engine/base/hot.h"
#include "engine/php/core/lookup.h"
#include "engine/php/jobs/jobs.h"
#include "engine/php/patching/breakpoint.h"
#include "engine/php/patching/mode.h"
#include "engine/php/values/peek.h"

#define NAME_SIZE 512

/* A file's classes are the last in PHP's table, under their names or under provisional keys. */
#define MAX_CLASSES_IN_FILE 16

/* Nearly every file is ruled out by the four letters before its ".php". */
#define ENDING_LENGTH (sizeof "rker.php" - 1)
static uint64_t endings XP_HOT_DATA;

static const xp_marker_t *running; /* the marker that began the open job */

static uint64_t bit_of_ending(const char *path, size_t length)
{
    uint32_t letters;

    if (length < ENDING_LENGTH) {
        return 0;
    }
    memcpy(&letters, path + length - ENDING_LENGTH, sizeof letters);
    return UINT64_C(1) << (letters * 0x9E3779B1U >> 26);
}

const xp_marker_t *xp_marker_of(const zend_function *function)
{
    const zend_string *name = function->common.function_name;
    const zend_class_entry *scope = function->common.scope;

    for (const xp_marker_t *marker = xp_known_markers; name && marker->file; marker++) {
        if (ZSTR_VAL(name)[0] == marker->function[0] && xp_string_is(name, marker->function) &&
            (scope ? marker->class_name && xp_string_is(scope->name, marker->class_name)
                   : !marker->class_name)) {
            return marker;
        }
    }
    return NULL;
}

void xp_marker_enter(const xp_marker_t *marker, const zend_execute_data *frame)
{
    char buffer[NAME_SIZE];
    xp_text_t name;

    if (marker->makes_worker) {
        xp_job_become_worker();
    }
    xp_text_init(&name, buffer, sizeof buffer);
    if (marker->name) {
        marker->name(&name, frame);
    }
    if (name.length > 0) {
        xp_job_begin(buffer, name.length, frame);
    }
    if (xp_job_is_at(frame)) {
        running = marker;
        xp_breakpoints_catch_exceptions(XP_CATCH_FOR_JOB, xp_mode_timing() == XP_TIMING_PATCH);
    }
}

void xp_markers_forget_job(void)
{
    if (running) {
        running = NULL;
        xp_breakpoints_catch_exceptions(XP_CATCH_FOR_JOB, false);
    }
}

void xp_marker_leave(const zend_execute_data *frame, zend_object *exception)
{
    const zval *cause = NULL;

    /* A job that calls exit() lasts until PHP ends, and then gets its exit code. */
    if (!xp_job_is_at(frame) || !running || (exception && zend_is_unwind_exit(exception))) {
        return;
    }
    bool has_failed = exception || (running->has_failed && running->has_failed(&cause, frame));

    if (has_failed && cause && Z_TYPE_P(cause) == IS_OBJECT) {
        exception = Z_OBJ_P(cause);
    }
    xp_markers_forget_job();
    xp_job_end(has_failed, exception);
}

static void watch(const zend_function *function)
{
    if (!function || !ZEND_USER_CODE(function->type)) {
        return;
    }
    if (xp_mode_timing() == XP_TIMING_PATCH) {
        xp_breakpoints_set(&function->op_array);
    } else if (xp_mode_timing() == XP_TIMING_NONE) {
        xp_job_note_unmarked();
    }
}

static const zend_function *find_declared(const xp_marker_t *marker)
{
    if (!marker->class_name) {
        return xp_find_by_name(EG(function_table), marker->function);
    }
    const zend_class_entry *class = xp_find_by_name(EG(class_table), marker->class_name);

    return class ? xp_find_by_name(&class->function_table, marker->function) : NULL;
}

/* A class that has a parent or a trait is declared only when its file runs. */
static const zend_function *find_compiled(const xp_marker_t *marker)
{
    const HashTable *classes = EG(class_table);

    for (uint32_t i = 1; marker->class_name && i <= MIN(classes->nNumUsed, MAX_CLASSES_IN_FILE);
         i++) {
        const zval *entry = &classes->arData[classes->nNumUsed - i].val;

        if (Z_TYPE_P(entry) == IS_PTR && xp_string_is(Z_CE_P(entry)->name, marker->class_name)) {
            return xp_find_by_name(&Z_CE_P(entry)->function_table, marker->function);
        }
    }
    return find_declared(marker);
}

static bool ends_with(const zend_string *path, const char *ending)
{
    size_t length = strlen(ending);

    return ZSTR_LEN(path) >= length &&
           memcmp(ZSTR_VAL(path) + ZSTR_LEN(path) - length, ending, length) == 0;
}

XP_HOT void xp_markers_find_in(zend_op_array *file, const zend_string *name)
{
    if (!(endings & bit_of_ending(ZSTR_VAL(name), ZSTR_LEN(name)))) {
        return;
    }
    for (const xp_marker_t *marker = xp_known_markers; marker->file; marker++) {
        if (ends_with(file->filename, marker->file) &&
            (!marker->constant || xp_peek_constant(marker->constant))) {
            watch(find_compiled(marker));
        }
    }
}

void xp_markers_find_preloaded(void)
{
    for (const xp_marker_t *marker = xp_known_markers; marker->file; marker++) {
        watch(marker->class_name ? find_declared(marker) : NULL);
    }
}

static void observe_entry(zend_execute_data *frame)
{
    xp_marker_enter(xp_marker_of(frame->func), frame);
}

static void observe_exit(zend_execute_data *frame, zval *result)
{
    /* After a fatal error, PHP ends every observed call with neither a result nor an exception. */
    if (result || EG(exception)) {
        xp_marker_leave(frame, result ? NULL : EG(exception));
    }
}

static zend_observer_fcall_handlers choose(zend_execute_data *frame)
{
    return xp_marker_of(frame->func) ? (zend_observer_fcall_handlers){observe_entry, observe_exit}
                                     : (zend_observer_fcall_handlers){NULL, NULL};
}

void xp_markers_startup(void)
{
    for (const xp_marker_t *marker = xp_known_markers; marker->file; marker++) {
        endings |= bit_of_ending(marker->file, strlen(marker->file));
    }
    if (xp_mode_timing() == XP_TIMING_OBSERVER) {
        zend_observer_fcall_register(choose);
    }
}
