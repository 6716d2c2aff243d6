/* SPDX-License-Identifier: Apache-2.0 */
/* Watches every throw. It records uncaught exceptions, and leaves the others to caught.c. */
#include "engine/php/tracing/errors.h"

#include <zend_exceptions.h>

#include "engine/php/tracing/stacks.h"
#include "engine/base/ascii.h"

#define MAX_RECORDED 8
#define MAX_HASHED_CALLS 32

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

xp_exception_place_t xp_exception_place(zend_object *exception)
{
    place_t place = place_of(exception);

    return (xp_exception_place_t){place.file ? Z_STR_P(place.file) : NULL,
                                  place.line ? (uint32_t)Z_LVAL_P(place.line) : 0};
}

uint64_t xp_exception_stack_hash(zend_object *exception)
{
    const zval *trace = property(exception, ZEND_STR_TRACE, IS_ARRAY);
    uint64_t hash = 0;

    for (uint32_t i = 0;
         trace && i < MIN(zend_hash_num_elements(Z_ARRVAL_P(trace)), MAX_HASHED_CALLS); i++) {
        const zval *line =
            member(zend_hash_index_find(Z_ARRVAL_P(trace), i), ZEND_STR_LINE, IS_LONG);

        hash = hash * 1000003 + (line ? (uint64_t)Z_LVAL_P(line) : 0) + 1;
    }
    return hash;
}

zend_object *xp_exception_cause(zend_object *exception)
{
    const zval *previous = property(exception, ZEND_STR_PREVIOUS, IS_OBJECT);

    return previous && is_throwable(Z_OBJ_P(previous)) ? Z_OBJ_P(previous) : NULL;
}

size_t xp_exception_links(xp_exception_link_t links[XP_MAX_EXCEPTION_LINKS], zend_object *exception)
{
    size_t count = 0;

    for (; exception && count < XP_MAX_EXCEPTION_LINKS; exception = xp_exception_cause(exception)) {
        const zend_string *message = xp_exception_message(exception);

        links[count++] =
            (xp_exception_link_t){ZSTR_VAL(exception->ce->name), message ? ZSTR_VAL(message) : "",
                                  message ? ZSTR_LEN(message) : 0};
    }
    return count;
}

void xp_exception_write(const char *prefix, const xp_exception_link_t *links, size_t count,
                        const char *file)
{
    xp_journal_t *journal = &xp_run.journal;
    xp_text_t text = xp_journal_open_text(journal, XP_ERROR_MESSAGE_LIMIT);

    for (size_t i = 0; i < count; i++) {
        xp_text_add(&text, i == 0 ? prefix : "\nCaused by ");
        xp_text_add(&text, links[i].class);
        if (links[i].length > 0) {
            xp_text_add(&text, links[i].class[0] != '\0' ? ": " : "");
            xp_error_add_message(&text, links[i].message, links[i].length);
        }
    }
    xp_journal_close_text(journal, &text);
    xp_journal_bytes(journal, file, strlen(file), XP_ERROR_PATH_LIMIT);
    xp_journal_bytes(journal, links[0].class, strlen(links[0].class), XP_FRAME_NAME_SIZE);
    xp_journal_publish(journal);
}

static void record(zend_object *exception)
{
    xp_exception_place_t place = xp_exception_place(exception);
    xp_throw_t first = {place.file ? ZSTR_VAL(place.file) : "", place.line, 0};
    xp_exception_link_t links[XP_MAX_EXCEPTION_LINKS];

    if ((exception == recorded.latest && exception->ce == recorded.class) ||
        recorded.count++ >= MAX_RECORDED) {
        return;
    }
    recorded.latest = exception;
    recorded.class = exception->ce;

    /* A stack that was recorded live has hooks and templates, which PHP's own trace lacks. */
    if (!xp_caught_escape(&first, exception)) {
        describe_stack(exception);
    }
    xp_error_begin_exception(xp_run_now(), first.line, true, first.stack_key);
    xp_exception_write("Uncaught ", links, xp_exception_links(links, exception), first.file);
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

/* @return the frame that will catch it, or may; NULL if none does */
static const zend_execute_data *find_catcher(const zend_object *exception)
{
    const zend_execute_data *frame = EG(current_execute_data);

    /* Without a function, a frame stands for generators that delegate; they may catch. */
    while (frame && frame->func && !is_caught_in_c(frame->func) &&
           !(ZEND_USER_CODE(frame->func->type) && frame_catches(frame, exception))) {
        frame = frame->prev_execute_data;
    }
    return frame;
}

/*
 * Opcache tries out calls with constant arguments, such as intdiv(1, 0), and drops what they throw.
 * It calls them from a made-up frame, which has no caller and stands at none of its own opcodes.
 */
static bool is_optimizer_at_work(void)
{
    const zend_execute_data *call = EG(current_execute_data);
    const zend_execute_data *caller = call ? call->prev_execute_data : NULL;

    return caller && !caller->prev_execute_data && caller->func &&
           ZEND_USER_CODE(caller->func->type) && caller->opline != EG(exception_op) &&
           (uintptr_t)caller->opline - (uintptr_t)caller->func->op_array.opcodes >=
               caller->func->op_array.last * sizeof(zend_op);
}

/*
 * PHP raises no error for an exception that reaches set_exception_handler()'s function, and has
 * no hook there. But whether one will get so far can be read off the stack when it is thrown.
 */
static void watch_throw(zend_object *exception)
{
    if (xp_run.is_recording && exception && is_throwable(exception) && !is_optimizer_at_work()) {
        const zend_execute_data *catcher = find_catcher(exception);
        int saved_errno = errno;

        xp_caught_note(exception, catcher ? catcher->func : NULL);
        if (!catcher && Z_TYPE(EG(user_exception_handler)) != IS_UNDEF) {
            record(exception);
        }
        errno = saved_errno;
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
