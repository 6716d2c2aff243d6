/* SPDX-License-Identifier: Apache-2.0 */
/* Uncaught exceptions, with the stack at which they were made. */
#include "engine/php/tracing/errors.h"

#include <zend_exceptions.h>

#include "engine/php/tracing/stacks.h"
#include "engine/base/ascii.h"

#define MAX_CAUSES 3
#define MAX_RECORDED 8

static void (*next_throw_hook)(zend_object *exception);

static struct {
    const zend_object *latest; /* compared, never followed */
    const zend_class_entry *class;
    uint32_t count;
} recorded;

/* Reads a property of Exception or Error from its slot, so that no code of the script runs. */
static const zval *property(zend_object *exception, zend_known_string_id name, int type)
{
    const zend_class_entry *base = zend_get_exception_base(exception);
    const zend_property_info *info = zend_hash_find_ptr(&base->properties_info, ZSTR_KNOWN(name));
    const zval *value = info ? OBJ_PROP(exception, info->offset) : NULL;

    value = value && Z_ISREF_P(value) ? Z_REFVAL_P(value) : value;
    return value && Z_TYPE_P(value) == type ? value : NULL;
}

static bool is_throwable(const zend_object *object)
{
    return instanceof_function(object->ce, zend_ce_exception) ||
           instanceof_function(object->ce, zend_ce_error);
}

const zend_string *xp_exception_message(zend_object *exception)
{
    const zval *message =
        is_throwable(exception) ? property(exception, ZEND_STR_MESSAGE, IS_STRING) : NULL;

    return message ? Z_STR_P(message) : NULL;
}

typedef struct {
    const zval *file;
    const zval *line;
} place_t;

static place_t place_of(zend_object *exception)
{
    return (place_t){property(exception, ZEND_STR_FILE, IS_STRING),
                     property(exception, ZEND_STR_LINE, IS_LONG)};
}

static const zval *member(const zval *entry, zend_known_string_id name, int type)
{
    const zval *value = entry && Z_TYPE_P(entry) == IS_ARRAY
                            ? zend_hash_find(Z_ARRVAL_P(entry), ZSTR_KNOWN(name))
                            : NULL;

    return value && Z_TYPE_P(value) == type ? value : NULL;
}

/* @param entry of the trace, which names the function; NULL for the entry script */
static void describe_frame(size_t depth, const zval *entry, place_t place)
{
    static const char *const inclusions[] = {"include",      "include_once", "require",
                                             "require_once", "eval",         NULL};
    const zval *function = member(entry, ZEND_STR_FUNCTION, IS_STRING);
    const zval *class = member(entry, ZEND_STR_CLASS, IS_STRING);
    uint32_t line = place.line ? (uint32_t)Z_LVAL_P(place.line) : 0;
    xp_frame_parts_t parts = {.first_line = line};

    if (function &&
        (class || !xp_is_any_word(Z_STRVAL_P(function), Z_STRLEN_P(function), inclusions))) {
        parts.function = Z_STRVAL_P(function);
        parts.function_length = Z_STRLEN_P(function);
        parts.is_closure = strstr(parts.function, "{closure") != NULL;
    }
    if (class) {
        parts.class_name = Z_STRVAL_P(class);
        parts.class_length = Z_STRLEN_P(class);
    }
    if (place.file) {
        parts.file = Z_STRVAL_P(place.file);
        parts.file_length = Z_STRLEN_P(place.file);
    }
    xp_stack_describe(depth, &parts, line);
}

/* A trace lists calls, innermost first: each with its callee's name and its caller's place. */
static void describe_stack(zend_object *exception)
{
    const zval *trace = property(exception, ZEND_STR_TRACE, IS_ARRAY);
    HashTable *calls = trace ? Z_ARRVAL_P(trace) : (HashTable *)&zend_empty_array;
    size_t count = zend_hash_num_elements(calls);
    size_t depth = 0;

    for (size_t i = MIN(count, XP_MAX_RECORDED_DEPTH - 1) + 1; i-- > 0;) {
        const zval *inner = i > 0 ? zend_hash_index_find(calls, i - 1) : NULL;
        place_t place = i == 0 ? place_of(exception)
                               : (place_t){member(inner, ZEND_STR_FILE, IS_STRING),
                                           member(inner, ZEND_STR_LINE, IS_LONG)};

        /* A shutdown function has no script below it. */
        if (i < count || place.file || i == 0) {
            describe_frame(depth++, zend_hash_index_find(calls, i), place);
        }
    }
}

static void add_description(xp_text_t *text, zend_object *exception)
{
    const zend_string *message = xp_exception_message(exception);

    xp_text_add(text, ZSTR_VAL(exception->ce->name));
    if (message && ZSTR_LEN(message) > 0) {
        xp_text_add(text, ": ");
        xp_error_add_message(text, ZSTR_VAL(message), ZSTR_LEN(message));
    }
}

static zend_object *cause_of(zend_object *exception)
{
    const zval *previous = property(exception, ZEND_STR_PREVIOUS, IS_OBJECT);

    return previous && is_throwable(Z_OBJ_P(previous)) ? Z_OBJ_P(previous) : NULL;
}

static void record(zend_object *exception)
{
    xp_journal_t *journal = &xp_run.journal;
    place_t place = place_of(exception);

    if ((exception == recorded.latest && exception->ce == recorded.class) ||
        recorded.count++ >= MAX_RECORDED) {
        return;
    }
    recorded.latest = exception;
    recorded.class = exception->ce;
    describe_stack(exception);
    xp_error_begin_fatal(place.line ? (uint32_t)Z_LVAL_P(place.line) : 0);

    xp_text_t text = xp_journal_open_text(journal, XP_ERROR_MESSAGE_LIMIT);
    for (int i = 0; exception && i <= MAX_CAUSES; i++, exception = cause_of(exception)) {
        xp_text_add(&text, i == 0 ? "Uncaught " : "\nCaused by ");
        add_description(&text, exception);
    }
    xp_journal_close_text(journal, &text);
    if (place.file) {
        xp_journal_bytes(journal, Z_STRVAL_P(place.file), Z_STRLEN_P(place.file),
                         XP_ERROR_PATH_LIMIT);
    }
    xp_journal_publish(journal);
}

void xp_exception_record_job_failure(zend_object *exception)
{
    if (is_throwable(exception)) {
        record(exception);
    }
}

static bool was_made_at(zend_object *object, const zend_string *file, uint32_t line)
{
    if (!IS_OBJ_VALID(object) || OBJ_FLAGS(object) & IS_OBJ_FREE_CALLED || !is_throwable(object)) {
        return false;
    }
    place_t place = place_of(object);
    return place.file && place.line && Z_LVAL_P(place.line) == (zend_long)line &&
           ZSTR_LEN(file) == Z_STRLEN_P(place.file) &&
           memcmp(ZSTR_VAL(file), Z_STRVAL_P(place.file), ZSTR_LEN(file)) == 0;
}

/* PHP has just turned it into text, and keeps that text in it. */
static bool was_printed(zend_object *exception)
{
    const zval *text = property(exception, ZEND_STR_STRING, IS_STRING);

    return text && Z_STRLEN_P(text) > 0;
}

bool xp_exception_record_uncaught(const zend_string *file, uint32_t line)
{
    const zend_objects_store *store = &EG(objects_store);
    zend_object *found = NULL;

    /* The error's observer is not told which it is, but it is still alive. */
    for (uint32_t handle = 1; file && store->object_buckets && handle < store->top; handle++) {
        zend_object *object = store->object_buckets[handle];

        if (object && was_made_at(object, file, line) && (!found || was_printed(object))) {
            found = object;
        }
    }
    if (found) {
        record(found);
    }
    return found != NULL;
}

/* When in doubt, it is caught. */
static bool clauses_catch(const zend_op *clause, const zend_object *exception)
{
    for (; clause->opcode == ZEND_CATCH; clause = OP_JMP_ADDR(clause, clause->op2)) {
        const zval *lower_case_name = RT_CONSTANT(clause, clause->op1) + 1;
        const zend_class_entry *class =
            zend_hash_find_ptr(EG(class_table), Z_STR_P(lower_case_name));

        if (class && instanceof_function(exception->ce, class)) {
            return true;
        }
        if (clause->extended_value & ZEND_LAST_CATCH) {
            return false;
        }
    }
    return true;
}

/* A `return` in a finally block drops the exception. */
static bool may_discard(const zend_op_array *code, const zend_try_catch_element *block)
{
    for (uint32_t i = block->finally_op; i < block->finally_end; i++) {
        if (code->opcodes[i].opcode == ZEND_DISCARD_EXCEPTION) {
            return true;
        }
    }
    return false;
}

/* SoapServer and the iterators with CATCH_GET_CHILD catch in C, where no clause shows it. */
static bool is_caught_in_c(const zend_function *function)
{
    const zend_class_entry *class = function->common.scope;
    const zend_string *name = function->common.function_name;

    return class && name &&
           (zend_string_equals_literal(class->name, "SoapServer") ||
            zend_string_equals_literal_ci(name, "getChildren") ||
            zend_string_equals_literal_ci(name, "hasChildren"));
}

static bool frame_catches(const zend_execute_data *frame, const zend_object *exception)
{
    const zend_op_array *code = &frame->func->op_array;
    uintptr_t position = ((uintptr_t)frame->opline - (uintptr_t)code->opcodes) / sizeof(zend_op);

    for (int i = 0; i < (int)code->last_try_catch; i++) {
        const zend_try_catch_element *block = &code->try_catch_array[i];

        if (position >= code->last ||
            (block->try_op <= position &&
             ((position < block->catch_op &&
               clauses_catch(&code->opcodes[block->catch_op], exception)) ||
              (position < block->finally_op && may_discard(code, block))))) {
            return true;
        }
    }
    return false;
}

static bool will_be_caught(const zend_object *exception)
{
    for (const zend_execute_data *frame = EG(current_execute_data); frame;
         frame = frame->prev_execute_data) {
        /* Without a function, it stands for generators that delegate; they may catch. */
        if (!frame->func || is_caught_in_c(frame->func) ||
            (ZEND_USER_CODE(frame->func->type) && frame_catches(frame, exception))) {
            return true;
        }
    }
    return false;
}

/*
 * PHP raises no error for an exception that reaches set_exception_handler()'s function, and has
 * no hook there. But whether one will get so far can be read off the stack when it is thrown.
 */
static void watch_throw(zend_object *exception)
{
    if (xp_run.is_recording && exception && Z_TYPE(EG(user_exception_handler)) != IS_UNDEF &&
        is_throwable(exception) && !will_be_caught(exception)) {
        record(exception);
    }
    if (next_throw_hook) {
        next_throw_hook(exception);
    }
}

static void install(void)
{
    next_throw_hook = zend_throw_exception_hook;
    zend_throw_exception_hook = watch_throw;
}

static void uninstall(void)
{
    if (zend_throw_exception_hook == watch_throw) {
        zend_throw_exception_hook = next_throw_hook;
    }
}

static void begin(void)
{
    memset(&recorded, 0, sizeof recorded);
}

const xp_recorder_t xp_exception_recorder = {
    .install = install,
    .begin = begin,
    .uninstall = uninstall,
};
