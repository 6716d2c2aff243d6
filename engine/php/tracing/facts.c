/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/facts.h"

#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/errors.h"
#include "engine/php/tracing/trace_id.h"

#define ROUTE_LIMIT 200
#define METHOD_LIMIT 16
#define USER_ID_LIMIT 64

static struct {
    bool has_failure;
    bool has_read_end;
    char route[ROUTE_LIMIT]; /* redacted, like the method */
    char method[METHOD_LIMIT];
} run;

static xp_facts_t no_facts(void)
{
    static char route[2 * ROUTE_LIMIT];
    xp_facts_t facts = {0};

    xp_text_init(&facts.route, route, sizeof route);
    return facts;
}

/* An id that redaction would change, such as an e-mail address, is left out. */
static void write_user(const zval *id)
{
    static const char name[] = "user_id";
    char plain[USER_ID_LIMIT] = "";
    char redacted[USER_ID_LIMIT];
    xp_text_t text;

    if (Z_TYPE_P(id) == IS_LONG) {
        slprintf(plain, sizeof plain, ZEND_LONG_FMT, Z_LVAL_P(id));
    } else if (Z_TYPE_P(id) == IS_STRING && Z_STRLEN_P(id) < sizeof plain) {
        strlcpy(plain, Z_STRVAL_P(id), sizeof plain);
    }
    if (plain[0] == '\0' || strcmp(plain, "0") == 0) {
        return;
    }
    xp_text_init(&text, redacted, sizeof redacted);
    xp_redact_field(&text, xp_php_secrets(),
                    &(xp_field_t){XP_FIELD_PARAMETER, name, sizeof name - 1, plain, strlen(plain)});
    if (strcmp(plain, redacted) == 0) {
        xp_journal_event(&xp_run.journal, XP_EVENT_USER, NULL, 0);
        xp_journal_string(&xp_run.journal, plain);
    }
}

static void redact(char *buffer, size_t size, const char *plain, size_t length)
{
    xp_text_t text;

    xp_text_init(&text, buffer, size);
    xp_redact_text(&text, xp_php_secrets(), plain, length);
}

static void write_facts(const xp_facts_t *facts)
{
    const zend_string *method = facts->method ? facts->method : ZSTR_EMPTY_ALLOC();

    if (facts->route.length > 0) {
        redact(run.route, sizeof run.route, facts->route.data, facts->route.length);
        redact(run.method, sizeof run.method, ZSTR_VAL(method), ZSTR_LEN(method));
        xp_journal_event(&xp_run.journal, XP_EVENT_ROUTE, NULL, 0);
        xp_journal_string(&xp_run.journal, run.route);
        xp_journal_string(&xp_run.journal, run.method);
    }
    if (facts->user_id) {
        write_user(facts->user_id);
    }
}

void xp_facts_read_frame(const xp_known_function_t *function, const zend_execute_data *frame)
{
    if (run.route[0] == '\0') {
        xp_facts_t facts = no_facts();

        function->read(&facts, frame);
        facts.user_id = NULL; /* Reading it at the end is enough. */
        write_facts(&facts);
    }
}

static void after_header(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);
    if (!xp_run.is_recording || !xp_run_has_room()) {
        return;
    }
    xp_facts_t facts = no_facts();

    xp_frameworks_read_header(&facts, call->frame->prev_execute_data);
    write_facts(&facts);

    /* After a fatal error, the page is only its consequence. */
    if (facts.failed_in && !run.has_failure && !xp_run.has_failed) {
        run.has_failure = true;
        xp_caught_note_page(facts.failed_in, facts.failure);
    }
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {{NULL, "header", after_header, 0},
                                              {NULL, "headers_sent", after_header, 0}};

    XP_BUILTINS_WRAP(wrappings);
}

static void begin(void)
{
    run.has_failure = run.has_read_end = false;
    run.route[0] = run.method[0] = '\0';
}

static void script_end(void)
{
    if (!run.has_read_end && !xp_run.is_job) {
        xp_facts_t facts = no_facts();

        run.has_read_end = true;
        xp_frameworks_read_end(&facts);
        write_facts(&facts);
    }
}

const char *xp_php_final_route(const char **method)
{
    /* Once the engine is shut down, the application's variables are freed. */
    if (xp_run.is_recording && EG(active)) {
        script_end();
    }
    *method = xp_run.is_recording ? run.method : "";
    return xp_run.is_recording ? run.route : "";
}

const xp_recorder_t xp_fact_recorder = {
    .startup = xp_frameworks_startup,
    .install = install,
    .begin = begin,
    .script_end = script_end,
};
