/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Programs that the script runs, sendmail among them. Only a program's name is recorded, since its
 * arguments may be passwords. A program from popen() or proc_open() runs beside the script, so its
 * call lasts only as long as the script waits: to start it, on its pipes, and for its end.
 */
#include "engine/php/tracing/programs.h"

#include "engine/php/tracing/exchange.h"
#include "engine/protocol/shell.h"

/* If more are open, the oldest one's later waits are not seen. */
#define MAX_OPEN 16

typedef struct {
    const char *function;
    char name[XP_PROGRAM_NAME_SIZE];
    xp_exchange_t exchange;
    xp_outcome_t outcome;

    /* PHP numbers resources in order. Its pipes and its process are from this up to `end_handle`.
     */
    zend_long first_handle;
    zend_long end_handle;
    const void *pipe; /* the stream that popen() returned; never dereferenced */
} program_t;

static program_t programs[MAX_OPEN];
static size_t opened_count; /* in this run; each takes the next place, round and round */

static php_stream_ops file_ops; /* as they were */

static void describe_program(const xp_pending_call_t *call, void *subject)
{
    const program_t *program = subject;

    xp_activity_write(call, false);
    xp_journal_redacted(&xp_run.journal, xp_php_secrets(), program->name, strlen(program->name),
                        sizeof program->name);
    xp_journal_string(&xp_run.journal, "");
    xp_journal_string(&xp_run.journal, program->function);
}

static void start(program_t *program, const xp_wrapped_call_t *call)
{
    const zval *command = xp_frame_argument(call->frame, 1, IS_STRING);
    const zval *words = xp_frame_argument(call->frame, 1, IS_ARRAY);
    const zval *path = words ? zend_hash_index_find(Z_ARRVAL_P(words), 0) : NULL;

    *program = (program_t){.function = ZSTR_VAL(call->frame->func->common.function_name)};
    if (command) {
        xp_shell_program(program->name, Z_STRVAL_P(command), Z_STRLEN_P(command));
    } else if (path && Z_TYPE_P(path) == IS_STRING) {
        xp_program_name(program->name, Z_STRVAL_P(path), Z_STRLEN_P(path));
    }
}

static void begin_wait(program_t *program)
{
    xp_exchange_wait(&program->exchange);
    xp_exchange_show(&program->exchange, XP_CALL_PROGRAM, describe_program, program);
}

static void end_wait(program_t *program)
{
    int saved_errno = errno;

    xp_exchange_resume(&program->exchange);
    if (xp_run.is_recording && xp_exchange_has_news(&program->exchange)) {
        xp_exchange_report(&program->exchange, program->outcome);
    }
    errno = saved_errno;
}

/* PHP gives -1 for a status that it does not know. */
static void note_status(program_t *program, const zval *status)
{
    if (status && Z_TYPE_P(status) == IS_LONG && Z_LVAL_P(status) > 0 && Z_LVAL_P(status) <= 255) {
        program->outcome.status = (uint32_t)Z_LVAL_P(status);
        program->outcome.error = "The exit status is not 0.";
    }
}

static void finish(program_t *program)
{
    xp_exchange_resume(&program->exchange);
    if (program->exchange.is_begun) {
        xp_exchange_report(&program->exchange, program->outcome);
    }
    *program = (program_t){0};
}

/* The wrapping's detail is the position of the argument that receives the exit status. */
static void record_run(const xp_wrapped_call_t *call)
{
    program_t program;

    start(&program, call);
    begin_wait(&program);
    xp_wrapped_run(call);

    const zval *status = call->detail != 0 && !EG(exception)
                             ? xp_frame_argument(call->frame, (uint32_t)call->detail, IS_REFERENCE)
                             : NULL;
    note_status(&program, status ? Z_REFVAL_P(status) : NULL);
    finish(&program);
}

static void record_open(const xp_wrapped_call_t *call)
{
    program_t *program = &programs[opened_count++ % MAX_OPEN];
    zend_long first_handle = EG(regular_list).nNextFreeElement;

    finish(program);
    start(program, call);
    begin_wait(program);
    xp_wrapped_run(call);
    program->first_handle = first_handle;
    program->end_handle = EG(regular_list).nNextFreeElement;
    if (Z_TYPE_P(call->result) != IS_RESOURCE) {
        program->outcome.error = "It could not be started.";
    } else if (Z_RES_TYPE_P(call->result) == php_file_le_stream()) {
        program->pipe = Z_RES_VAL_P(call->result);
    }
    end_wait(program);
}

static program_t *program_of(const zend_resource *resource)
{
    for (size_t i = 0; i < opened_count && i < MAX_OPEN && resource && xp_run.is_recording; i++) {
        if (resource->handle >= programs[i].first_handle &&
            resource->handle < programs[i].end_handle) {
            return &programs[i];
        }
    }
    return NULL;
}

static void record_close(const xp_wrapped_call_t *call)
{
    const zval *handle = xp_frame_argument(call->frame, 1, IS_RESOURCE);
    program_t *program = program_of(handle ? Z_RES_P(handle) : NULL);

    if (!program) {
        xp_wrapped_run(call);
        return;
    }
    program->end_handle = 0; /* This closes its pipes, which is no further wait. */
    begin_wait(program);
    xp_wrapped_run(call);
    note_status(program, call->result);
    finish(program);
}

bool xp_programs_select(const php_stream *stream, const xp_wrapped_call_t *call)
{
    program_t *program = program_of(stream->res);

    if (program) {
        begin_wait(program);
        xp_wrapped_run(call);
        end_wait(program);
    }
    return program != NULL;
}

/* Every file goes through the next three. */

static ssize_t read_file(php_stream *stream, char *bytes, size_t size)
{
    program_t *program = program_of(stream->res);

    if (!program) {
        return file_ops.read(stream, bytes, size);
    }
    begin_wait(program);
    ssize_t result = file_ops.read(stream, bytes, size);
    end_wait(program);
    return result;
}

static ssize_t write_file(php_stream *stream, const char *bytes, size_t length)
{
    program_t *program = program_of(stream->res);

    if (!program) {
        return file_ops.write(stream, bytes, length);
    }
    begin_wait(program);
    ssize_t result = file_ops.write(stream, bytes, length);
    end_wait(program);
    return result;
}

/* Closing the pipe of popen() waits for the program. */
static int close_file(php_stream *stream, int close_handle)
{
    program_t *program = NULL;

    for (size_t i = 0; i < opened_count && i < MAX_OPEN && xp_run.is_recording; i++) {
        if (programs[i].pipe == stream && programs[i].end_handle != 0) {
            program = &programs[i];
        }
    }
    if (!program) {
        return file_ops.close(stream, close_handle);
    }
    begin_wait(program);
    int result = file_ops.close(stream, close_handle);
    finish(program);
    return result;
}

static void describe_mail(const xp_pending_call_t *call, void *subject)
{
    (void)subject;
    xp_activity_write(call, false);
    xp_journal_string(&xp_run.journal, "");
    xp_journal_string(&xp_run.journal, "sendmail");
    xp_journal_string(&xp_run.journal, "SEND");
}

static void record_mail(const xp_wrapped_call_t *call)
{
    xp_pending_call_t pending;

    xp_activity_begin(&pending, XP_CALL_MAIL, 0, describe_mail, NULL);
    xp_wrapped_run(call);
    xp_activity_end(&pending, &(xp_outcome_t){.error = Z_TYPE_P(call->result) == IS_TRUE
                                                           ? NULL
                                                           : "The message was not accepted."});
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "exec", record_run, 3},     {NULL, "system", record_run, 2},
        {NULL, "passthru", record_run, 2}, {NULL, "shell_exec", record_run, 0},
        {NULL, "popen", record_open, 0},   {NULL, "proc_open", record_open, 0},
        {NULL, "pclose", record_close, 0}, {NULL, "proc_close", record_close, 0},
        {NULL, "mail", record_mail, 0},    {NULL, "mb_send_mail", record_mail, 0},
    };

    XP_BUILTINS_WRAP(wrappings);
    file_ops = php_stream_stdio_ops;
    php_stream_stdio_ops.read = read_file;
    php_stream_stdio_ops.write = write_file;
    php_stream_stdio_ops.close = close_file;
}

static void uninstall(void)
{
    php_stream_stdio_ops.read = file_ops.read;
    php_stream_stdio_ops.write = file_ops.write;
    php_stream_stdio_ops.close = file_ops.close;
}

static void end(void)
{
    for (size_t i = 0; i < opened_count && i < MAX_OPEN; i++) {
        finish(&programs[i]);
    }
    opened_count = 0;
}

const xp_recorder_t xp_program_recorder = {.install = install, .end = end, .uninstall = uninstall};
