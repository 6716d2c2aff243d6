/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/application.h"

#include <float.h>

#include "engine/php/tracing/trace_id.h"
#include "engine/php/tracing/activity.h"

#define NAME_LIMIT 200
#define VALUE_LIMIT 1024
#define MAX_ANNOTATIONS 200
#define MAX_ENDPOINTS 50
#define MAX_OPEN_SPANS 64

typedef struct {
    zend_long id;
    xp_pending_call_t activity;
    char name[NAME_LIMIT]; /* redacted; set only if the span is not listed */
} open_span_t;

static struct {
    uint64_t annotations;
    uint64_t endpoints;
    char endpoint[NAME_LIMIT];
    zend_long last_span;
    size_t open_count;
    open_span_t open[MAX_OPEN_SPANS];
} run;

static void write_name(const zend_string *name)
{
    xp_journal_redacted(&xp_run.journal, xp_php_secrets(), ZSTR_VAL(name), ZSTR_LEN(name),
                        NAME_LIMIT);
}

PHP_FUNCTION(xprof_trace_id)
{
    ZEND_PARSE_PARAMETERS_NONE();

    if (xp_php_trace_id()) {
        RETURN_STRING(xp_php_trace_id());
    }
}

PHP_FUNCTION(xprof_set_endpoint)
{
    zend_string *name;

    (void)return_value;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &name) == SUCCESS && xp_run.is_recording &&
        run.endpoints++ < MAX_ENDPOINTS) {
        xp_text_t text;

        xp_journal_event(&xp_run.journal, XP_EVENT_ENDPOINT, NULL, 0);
        write_name(name);
        xp_journal_publish(&xp_run.journal);
        xp_text_init(&text, run.endpoint, sizeof run.endpoint);
        xp_redact_text(&text, xp_php_secrets(), ZSTR_VAL(name), ZSTR_LEN(name));
    }
}

const char *xp_php_endpoint(void)
{
    return xp_run.is_recording && run.endpoints > 0 ? run.endpoint : "";
}

/* Spells any value without running code or raising an error. */
static xp_annotation_type_t spell(xp_field_t *field, char *buffer, size_t size, const zval *value)
{
    xp_annotation_type_t type = XP_ANNOTATION_STRING;

    field->value = buffer;
    if (Z_TYPE_P(value) == IS_STRING) {
        field->value = Z_STRVAL_P(value);
        field->value_length = Z_STRLEN_P(value);
        return type;
    }
    if (Z_TYPE_P(value) == IS_LONG) {
        type = XP_ANNOTATION_NUMBER;
        slprintf(buffer, size, ZEND_LONG_FMT, Z_LVAL_P(value));
    } else if (Z_TYPE_P(value) == IS_DOUBLE) {
        type = zend_finite(Z_DVAL_P(value)) ? XP_ANNOTATION_NUMBER : type;
        php_gcvt(Z_DVAL_P(value), DBL_DIG, '.', 'e', buffer);
    } else if (Z_TYPE_P(value) == IS_TRUE || Z_TYPE_P(value) == IS_FALSE) {
        type = XP_ANNOTATION_BOOLEAN;
        field->value = Z_TYPE_P(value) == IS_TRUE ? "true" : "false";
    } else {
        field->value = zend_get_type_by_const(Z_TYPE_P(value));
    }
    field->value = field->value ? field->value : "";
    field->value_length = strlen(field->value);
    return type;
}

static void annotate(const zend_string *name, const zval *value)
{
    xp_field_t field = {XP_FIELD_PARAMETER, ZSTR_VAL(name), ZSTR_LEN(name), NULL, 0};
    xp_journal_t *journal = &xp_run.journal;
    xp_secrets_t *secrets = xp_php_secrets();
    char number[64];
    xp_annotation_type_t type = spell(&field, number, sizeof number, value);

    if (type != XP_ANNOTATION_BOOLEAN) {
        xp_secrets_learn_field(secrets, &field);
    }
    XP_JOURNAL(journal, XP_EVENT_ANNOTATION, type);
    write_name(name);

    xp_text_t text = xp_journal_open_text(journal, VALUE_LIMIT);
    if (type == XP_ANNOTATION_BOOLEAN) {
        xp_text_add(&text, field.value);
    } else {
        xp_redact_field(&text, secrets, &field);
    }
    xp_journal_close_text(journal, &text);
    xp_journal_cut(journal, "annotations", text.cut);
    xp_journal_publish(journal);
}

PHP_FUNCTION(xprof_annotate)
{
    zend_string *name;
    zval *value;

    (void)return_value;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "Sz", &name, &value) == SUCCESS &&
        xp_run.is_recording && run.annotations++ < MAX_ANNOTATIONS) {
        annotate(name, value);
    }
}

static void describe_span(const xp_pending_call_t *activity, void *subject)
{
    xp_activity_write(activity, false);
    write_name(subject);
}

/* A span past the limit is listed at its end, if it was slow. */
static void describe_ended_span(const xp_pending_call_t *activity, void *name)
{
    xp_activity_write(activity, false);
    xp_journal_string(&xp_run.journal, name);
}

PHP_FUNCTION(xprof_span_start)
{
    zend_string *name;
    xp_pending_call_t activity;

    if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &name) != SUCCESS) {
        RETURN_THROWS();
    }
    if (!xp_run.is_recording) {
        RETURN_LONG(0);
    }
    xp_activity_begin(&activity, XP_CALL_CUSTOM, 0, describe_span, name);
    activity.describe = describe_ended_span;

    /* The oldest makes room, and lasts to the end of the request like any that is never ended. */
    if (run.open_count == MAX_OPEN_SPANS) {
        memmove(&run.open[0], &run.open[1], --run.open_count * sizeof *run.open);
    }
    open_span_t *span = &run.open[run.open_count++];

    span->id = ++run.last_span;
    span->activity = activity;
    if (activity.key == 0) {
        xp_text_t text;

        xp_text_init(&text, span->name, sizeof span->name);
        xp_redact_text(&text, xp_php_secrets(), ZSTR_VAL(name), ZSTR_LEN(name));
    }
    RETURN_LONG(run.last_span);
}

PHP_FUNCTION(xprof_span_end)
{
    zend_long id;

    (void)return_value;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "l", &id) != SUCCESS || !xp_run.is_recording) {
        return;
    }
    for (size_t i = run.open_count; i-- > 0;) {
        if (run.open[i].id == id) {
            run.open[i].activity.subject = run.open[i].name;
            xp_activity_end(&run.open[i].activity, &(xp_outcome_t){.end_us = xp_run_now()});
            memmove(&run.open[i], &run.open[i + 1], (--run.open_count - i) * sizeof *run.open);
            return;
        }
    }
}

static void end(void)
{
    if (run.annotations > MAX_ANNOTATIONS) {
        xp_journal_cut(&xp_run.journal, "annotations", run.annotations - MAX_ANNOTATIONS);
    }
    run.annotations = run.endpoints = run.open_count = 0;
    run.last_span = 0;
}

const xp_recorder_t xp_application_recorder = {.end = end};
