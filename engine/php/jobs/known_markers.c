/* SPDX-License-Identifier: Apache-2.0 */
/* Where Laravel, Symfony, WordPress and MediaWiki run a job, and how each names it. */
#include "engine/php/jobs/markers.h"

#include <zend_closures.h>

#include "engine/php/values/peek.h"

/* Laravel writes the job's name near the start of its payload. */
#define SEARCHED_PAYLOAD_BYTES 1024

static bool add_string(xp_text_t *name, const zval *value)
{
    const zend_string *string = xp_as_string(value);

    if (string) {
        xp_text_add_bytes(name, ZSTR_VAL(string), ZSTR_LEN(string));
    }
    return string != NULL;
}

static void add_class(xp_text_t *name, const zval *object)
{
    if (object && Z_TYPE_P(object) == IS_OBJECT) {
        /* An anonymous class's name goes on after a NUL. */
        xp_text_add(name, ZSTR_VAL(Z_OBJCE_P(object)->name));
    }
}

static const char *file_name_of(const zend_string *path)
{
    const char *slash = strrchr(ZSTR_VAL(path), '/');

    return slash ? slash + 1 : ZSTR_VAL(path);
}

/* Laravel */

static void add_display_name(xp_text_t *name, const zend_string *payload)
{
    static const char key[] = "\"displayName\":\"";
    const char *at = memmem(ZSTR_VAL(payload), MIN(ZSTR_LEN(payload), SEARCHED_PAYLOAD_BYTES), key,
                            sizeof key - 1);

    for (at = at ? at + sizeof key - 1 : ""; *at != '\0' && *at != '"' && !name->cut; at++) {
        at += at[0] == '\\' && at[1] != '\0' && at[1] != 'u';
        xp_text_add_bytes(name, at, 1);
    }
}

static void name_queued_job(xp_text_t *name, const zend_execute_data *frame)
{
    const zval *job = xp_peek_argument(frame, 2);
    const zval *payloads[] = {
        XP_PEEK(job, "job", "record", "payload"), /* database */
        XP_PEEK(job, "job"),                      /* Redis */
        XP_PEEK(job, "job", "Body"),              /* SQS */
        XP_PEEK(job, "job", "data"),              /* Beanstalkd */
        XP_PEEK(job, "message", "body"),          /* RabbitMQ */
    };

    for (size_t i = 0; i < sizeof payloads / sizeof(const zval *) && name->length == 0; i++) {
        if (xp_as_string(payloads[i])) {
            add_display_name(name, Z_STR_P(payloads[i]));
        }
    }
    if (name->length == 0) {
        add_class(name, job);
    }
}

/* A job can call $this->fail() and throw nothing. */
static bool has_queued_job_failed(const zval **exception, const zend_execute_data *frame)
{
    (void)exception;
    return xp_is_true(XP_PEEK(xp_peek_argument(frame, 2), "failed"));
}

static void name_scheduled_callback(xp_text_t *name, const zend_execute_data *frame)
{
    const zval *event = xp_peek_argument(frame, 0);
    const zval *callback = XP_PEEK(event, "callback");

    xp_text_add(name, "schedule: ");
    if (add_string(name, XP_PEEK(event, "description")) || add_string(name, callback)) {
        return;
    }
    if (callback && Z_TYPE_P(callback) == IS_OBJECT && Z_OBJCE_P(callback) == zend_ce_closure) {
        const zend_function *closure = zend_get_closure_method_def(Z_OBJ_P(callback));

        if (ZEND_USER_CODE(closure->type)) {
            xp_text_printf(name, "Closure (%s:%u)", file_name_of(closure->op_array.filename),
                           closure->op_array.line_start);
            return;
        }
    }
    if (xp_as_array(callback)) {
        add_string(name, xp_peek_index(callback, 0));
        add_class(name, xp_peek_index(callback, 0));
        xp_text_add(name, "::");
        add_string(name, xp_peek_index(callback, 1));
    }
    add_class(name, callback);
}

/* An Artisan command records its own trace. For a program in the background nobody waits. */
static void name_scheduled_program(xp_text_t *name, const zend_execute_data *frame)
{
    const zval *event = xp_peek_argument(frame, 0);
    const zend_string *command = xp_as_string(XP_PEEK(event, "command"));

    if (!command || strstr(ZSTR_VAL(command), "artisan' ") ||
        xp_is_true(XP_PEEK(event, "runInBackground"))) {
        return;
    }
    const char *program = ZSTR_VAL(command) + strspn(ZSTR_VAL(command), "'\" ");

    xp_text_add(name, "schedule: ");
    if (!add_string(name, XP_PEEK(event, "description"))) {
        /* Arguments, and the value of a leading VARIABLE=, may be secret. */
        xp_text_add_bytes(name, program, strcspn(program, "'\" ="));
    }
}

static bool has_scheduled_event_failed(const zval **exception, const zend_execute_data *frame)
{
    const zval *code = XP_PEEK(xp_peek_argument(frame, 0), "exitCode");

    (void)exception;
    return code && Z_TYPE_P(code) == IS_LONG && Z_LVAL_P(code) != 0;
}

/* Symfony Messenger */

static void name_message(xp_text_t *name, const zend_execute_data *frame)
{
    add_class(name, XP_PEEK(xp_peek_argument(frame, 1), "message"));
}

static bool has_message_failed(const zval **exception, const zend_execute_data *frame)
{
    const zval *caught = xp_peek_local(frame, "e");

    if (!caught || Z_TYPE_P(caught) != IS_OBJECT) {
        return false;
    }
    /* Messenger wraps what a handler throws. */
    bool is_wrapper =
        xp_string_is(Z_OBJCE_P(caught)->name,
                     "Symfony\\Component\\Messenger\\Exception\\HandlerFailedException");
    const zval *cause = is_wrapper ? XP_PEEK(caught, "previous") : NULL;

    *exception = cause && Z_TYPE_P(cause) == IS_OBJECT ? cause : caught;
    return true;
}

/* WordPress */

/* WordPress fires many hooks this way. Only those that wp-cron.php fires itself are jobs. */
static void name_cron_hook(xp_text_t *name, const zend_execute_data *frame)
{
    const zend_function *caller = frame->prev_execute_data ? frame->prev_execute_data->func : NULL;

    if (caller && ZEND_USER_CODE(caller->type) && !caller->common.function_name &&
        strcmp(file_name_of(caller->op_array.filename), "wp-cron.php") == 0) {
        add_string(name, xp_peek_argument(frame, 1));
    }
}

/* MediaWiki */

static void name_wiki_job(xp_text_t *name, const zend_execute_data *frame)
{
    const zval *job = xp_peek_argument(frame, 1);

    if (!add_string(name, XP_PEEK(job, "command"))) {
        add_class(name, job);
    }
}

static bool has_wiki_job_failed(const zval **exception, const zend_execute_data *frame)
{
    const zval *status = xp_peek_local(frame, "status");

    *exception = xp_peek_local(frame, "e");
    return status && Z_TYPE_P(status) == IS_FALSE;
}

#define QUEUE_WORKER .file = "ueue/Worker.php", .class_name = "Illuminate\\Queue\\Worker"
#define MESSENGER .class_name = "Symfony\\Component\\Messenger\\Worker"
#define SCHEDULING "Illuminate\\Console\\Scheduling\\"
#define CRON_HOOK .function = "do_action_ref_array", .name = name_cron_hook
#define JOB_RUNNER(class)                                                                          \
    {.file = "/JobRunner.php", .class_name = (class), .function = "run", .makes_worker = true},    \
    {                                                                                              \
        .file = "/JobRunner.php", .class_name = (class), .function = "doExecuteJob",               \
        .name = name_wiki_job, .has_failed = has_wiki_job_failed                                   \
    }

// clang-format off
const xp_marker_t xp_known_markers[] = {
    /* The directories Queue and Messenger are in lower case as packages of their own. */
    {QUEUE_WORKER, .function = "daemon", .makes_worker = true},
    {QUEUE_WORKER, .function = "runNextJob", .makes_worker = true},
    {QUEUE_WORKER, .function = "process", .name = name_queued_job,
     .has_failed = has_queued_job_failed},
    {.file = "/Scheduling/CallbackEvent.php", .class_name = SCHEDULING "CallbackEvent",
     .function = "run", .name = name_scheduled_callback, .has_failed = has_scheduled_event_failed},
    {.file = "/Scheduling/Event.php", .class_name = SCHEDULING "Event", .function = "run",
     .name = name_scheduled_program, .has_failed = has_scheduled_event_failed},

    {.file = "essenger/Worker.php", MESSENGER, .function = "run", .makes_worker = true},
    {.file = "essenger/Worker.php", MESSENGER, .function = "handleMessage", .name = name_message,
     .has_failed = has_message_failed},

    /* wp-cron.php loads WordPress, unless ALTERNATE_WP_CRON has WordPress load wp-cron.php. */
    {.file = "/wp-includes/plugin.php", .constant = "DOING_CRON", CRON_HOOK},
    {.file = "/wp-cron.php", CRON_HOOK},

    JOB_RUNNER("JobRunner"),
    JOB_RUNNER("MediaWiki\\JobQueue\\JobRunner"),
    {.file = NULL},
};
// clang-format on
