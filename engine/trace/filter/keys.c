/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/keys.h"

#include <stdlib.h>

#include "engine/base/ascii.h"
#include "engine/base/number.h"
#include "engine/trace/analysis/findings.h"

#define VISIT_PARAMETERS                                                                           \
    const xp_key_t *key __attribute__((unused)), const char *suffix __attribute__((unused)),       \
        xp_subject_t *subject, xp_value_visitor_t *visitor, void *context

static const char *text_at(const void *object, size_t offset)
{
    return *(const char *const *)((const char *)object + offset);
}

static bool show_text(const char *text, xp_value_visitor_t *visitor, void *context)
{
    return text[0] != '\0' && visitor(&(xp_key_value_t){XP_KEY_STRING, text, 0}, context);
}

static bool summary_text(VISIT_PARAMETERS)
{
    return show_text(text_at(subject->summary, key->offset), visitor, context);
}

static bool summary_number(VISIT_PARAMETERS)
{
    int64_t number = *(const int64_t *)((const char *)subject->summary + key->offset);

    if ((key->php_only && !subject->summary->has_php) ||
        (key->offset == offsetof(xp_summary_t, status) && number == 0)) {
        return false;
    }
    return visitor(&(xp_key_value_t){key->type, NULL, (double)number}, context);
}

static bool php_usage(VISIT_PARAMETERS)
{
    return xp_summary_has_usage(subject->summary) &&
           summary_number(key, suffix, subject, visitor, context);
}

static bool trace_id(VISIT_PARAMETERS)
{
    char text[XP_TRACE_ID_TEXT_SIZE];

    xp_trace_id_format(text, &subject->summary->id);
    return show_text(text, visitor, context);
}

static bool origin_name(VISIT_PARAMETERS)
{
    return show_text(xp_origin_name(subject->summary->origin), visitor, context);
}

static bool exit_code(VISIT_PARAMETERS)
{
    const xp_summary_t *summary = subject->summary;

    return xp_summary_has_exit_code(summary) &&
           visitor(&(xp_key_value_t){XP_KEY_NUMBER, NULL, (double)summary->exit_code}, context);
}

static bool finding_kinds(VISIT_PARAMETERS)
{
    for (xp_finding_kind_t kind = 0; kind < XP_FINDING_KIND_COUNT; kind++) {
        if ((subject->summary->finding_kinds >> kind & 1) != 0 &&
            show_text(xp_finding_name(kind), visitor, context)) {
            return true;
        }
    }
    return false;
}

static bool show_tag(const xp_group_t *tag, xp_value_visitor_t *visitor, void *context)
{
    xp_key_value_t value = {XP_KEY_STRING, tag->message, 0};

    if (strcmp(tag->type, "boolean") == 0) {
        value.type = XP_KEY_BOOLEAN;
        value.number = strcmp(tag->message, "true") == 0;
    } else if (strcmp(tag->type, "number") == 0 &&
               xp_number_parse(&value.number, tag->message, XP_NUMBER_SIGN | XP_NUMBER_EXPONENT)) {
        value.type = XP_KEY_NUMBER;
    }
    return visitor(&value, context);
}

static bool group_values(VISIT_PARAMETERS)
{
    const apr_array_header_t *groups = subject->groups(subject);
    char id[XP_GROUP_ID_TEXT_SIZE];

    for (int i = 0; groups != NULL && i < groups->nelts; i++) {
        const xp_group_t *group = XP_AT(groups, i, xp_group_t);
        bool stopped;

        if (group->kind != key->group ||
            (key->nonzero != 0 && *(const int64_t *)((const char *)group + key->nonzero) == 0)) {
            continue;
        }
        if (group->kind == XP_GROUP_LABEL || group->kind == XP_GROUP_ANNOTATION) {
            stopped = strcmp(group->name, suffix) == 0 && show_tag(group, visitor, context);
        } else if (group->kind == XP_GROUP_CALL) {
            stopped = strcmp(group->type, suffix) == 0 && show_text(group->name, visitor, context);
        } else if (key->offset == offsetof(xp_group_t, id)) {
            xp_group_id_format(id, group);
            stopped = show_text(id, visitor, context);
        } else {
            stopped = show_text(text_at(group, key->offset), visitor, context);
        }
        if (stopped) {
            return true;
        }
    }
    return false;
}

/* `offset` is the xp_call_list_t here. */
static bool call_subjects(VISIT_PARAMETERS)
{
    const xp_trace_t *trace = subject->trace(subject);

    for (int i = 0; trace != NULL && i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        if (xp_call_kinds[call->kind].list == key->offset &&
            show_text(call->subject, visitor, context)) {
            return true;
        }
    }
    return false;
}

/* Shows the names that start with the key's prefix, without it. */
static bool frame_names(VISIT_PARAMETERS)
{
    const xp_trace_t *trace = subject->trace(subject);
    size_t length = strlen(key->prefix);

    for (int i = 0; trace != NULL && i < trace->frames->nelts; i++) {
        const char *name = XP_AT(trace->frames, i, xp_trace_frame_t)->name;

        if (strncmp(name, key->prefix, length) == 0 && show_text(name + length, visitor, context)) {
            return true;
        }
    }
    return false;
}

/* The sum of one member over the groups of the kind of call that the suffix names. */
static bool call_total(VISIT_PARAMETERS)
{
    const apr_array_header_t *groups = subject->groups(subject);
    int64_t total = 0;
    bool has_calls = false;

    for (int i = 0; groups != NULL && i < groups->nelts; i++) {
        const xp_group_t *group = XP_AT(groups, i, xp_group_t);

        if (group->kind == XP_GROUP_CALL && strcmp(group->type, suffix) == 0) {
            xp_accumulate(&total, *(const int64_t *)((const char *)group + key->offset));
            has_calls = true;
        }
    }
    return has_calls && visitor(&(xp_key_value_t){key->type, NULL, (double)total}, context);
}

// clang-format off
#define MEANS(text) .expansion = (text)
#define FORM(name) .form = XP_FORM_##name
#define TEXT(member) .offset = offsetof(xp_summary_t, member), .visit = summary_text
#define NUMBER(member) .offset = offsetof(xp_summary_t, member), .visit = summary_number
#define PHP_NUMBER(member) NUMBER(member), .php_only = true
#define USAGE(member) .offset = offsetof(xp_summary_t, member), .visit = php_usage, .php_only = true
#define GROUP(kind, member) .needs = XP_NEEDS_GROUPS, .group = XP_GROUP_##kind, \
    .offset = offsetof(xp_group_t, member), .visit = group_values
#define WITH(member) .nonzero = offsetof(xp_group_t, member)
#define CALL_TOTAL(member) .needs = XP_NEEDS_GROUPS, .group = XP_GROUP_CALL, \
    .offset = offsetof(xp_group_t, member), .visit = call_total
#define FRAMES(text) .needs = XP_NEEDS_TRACE, .prefix = (text), .visit = frame_names
#define SUBJECTS(list) .needs = XP_NEEDS_TRACE, .offset = XP_LIST_##list, .visit = call_subjects

const xp_key_t xp_keys[] = {
    {"http.url", XP_KEY_STRING, "The whole URL, or a path that starts with /",
     "http.url contains \"wp-admin\"", TEXT(url), FORM(URL)},
    {"http.method", XP_KEY_STRING, "The request's method", "http.method = POST",
     TEXT(method), FORM(ONE_CASE)},
    {"http.status", XP_KEY_NUMBER, "The status that was sent", "http.status >= 500",
     NUMBER(status)},
    {"http.clientip", XP_KEY_STRING, "The client's address, or a range such as 10.0.0.0/8",
     "http.clientip = 1.2.3.4", TEXT(client_ip), FORM(ADDRESS)},
    {"http.useragent", XP_KEY_STRING, "The User-Agent header", "http.useragent contains bot",
     TEXT(user_agent)},
    {"duration", XP_KEY_TIME, "The whole request, with work after the response", "duration > 500ms",
     NUMBER(duration_us)},
    {"responsetime", XP_KEY_TIME, "Until the response was sent", "responsetime > 2",
     NUMBER(response_us)},
    {"ok", XP_KEY_BOOLEAN, "The status is 2xx", "!ok",
     MEANS("http.status >= 200 http.status <= 299")},
    {"error", XP_KEY_BOOLEAN, "The status is 4xx", "error",
     MEANS("http.status >= 400 http.status <= 499")},
    {"throttle", XP_KEY_BOOLEAN, "The status is 429", "throttle", MEANS("http.status = 429")},
    {"fault", XP_KEY_BOOLEAN, "The status is 5xx", "fault", MEANS("http.status >= 500")},
    {"failed", XP_KEY_BOOLEAN, "A 5xx status, a fatal error, or a job that failed", "failed",
     MEANS("fault OR php.fatal OR exit_code > 0 OR killed")},
    {"exit_code", XP_KEY_NUMBER, "A command's exit code; 1 for a job that failed",
     "exit_code = 255", .offset = offsetof(xp_summary_t, exit_code), .visit = exit_code},
    {"killed", XP_KEY_BOOLEAN, "A job's or a command's process died", "killed", NUMBER(killed)},
    {"partial", XP_KEY_BOOLEAN, "The worker died before the trace was whole", "partial",
     NUMBER(partial)},
    {"origin", XP_KEY_STRING, "What started it: http or job", "origin = job",
     .offset = offsetof(xp_summary_t, origin), .visit = origin_name},
    {"stream", XP_KEY_BOOLEAN, "The response is an event stream", "!stream", NUMBER(stream)},
    {"inferred", XP_KEY_BOOLEAN, "Never true; accepted for filters written for AWS X-Ray",
     "!inferred", MEANS("http.status = 0")},
    {"id", XP_KEY_STRING, "The trace's id, as in XPROF_TRACE_ID", "id endswith 5f0c",
     .offset = offsetof(xp_summary_t, id), .visit = trace_id, FORM(ONE_CASE)},
    {"traceparent", XP_KEY_STRING, "The trace id of a W3C traceparent header", "traceparent",
     TEXT(traceparent), FORM(ONE_CASE)},
    {"user", XP_KEY_STRING, "The user whom httpd authenticated", "user = alice", TEXT(user)},
    {"user.id", XP_KEY_STRING, "The application's logged-in user", "user.id = 42", TEXT(user_id)},
    {"host", XP_KEY_STRING, "The server", "host = web1", TEXT(host)},
    {"vhost", XP_KEY_STRING, "The site", "vhost = example.com", TEXT(vhost)},
    {"endpoint", XP_KEY_STRING, "The method and the route, or else the folded URL",
     "endpoint = \"GET /\"", TEXT(endpoint)},
    {"label.", XP_KEY_STRING, "A label from XProfLabel", "label.release = 42",
     GROUP(LABEL, message)},
    {"release", XP_KEY_STRING, "The label release, or else the name of the site's last deploy",
     "release = 42", MEANS("label.release")},
    {"annotation.", XP_KEY_ANY, "An annotation from the application", "annotation.cart_items > 10",
     GROUP(ANNOTATION, message), FORM(VALUE)},
    {"php", XP_KEY_BOOLEAN, "PHP ran, with the probe", "!php", NUMBER(has_php)},
    {"php.time", XP_KEY_TIME, "Time in PHP, less calls and waits", "php.time > 1",
     PHP_NUMBER(layer_us[XP_LAYER_PHP])},
    {"php.cpu", XP_KEY_TIME, "PHP's CPU time", "php.cpu > 200ms", USAGE(cpu_us)},
    {"php.memory", XP_KEY_SIZE, "PHP's peak memory", "php.memory > 64M", USAGE(memory)},
    {"php.error", XP_KEY_BOOLEAN, "PHP raised an error that was not silenced", "php.error",
     MEANS("php.error.count > 0")},
    {"php.fatal", XP_KEY_BOOLEAN, "A fatal error or an uncaught exception", "php.fatal",
     NUMBER(fatal)},
    {"php.error.count", XP_KEY_NUMBER, "Errors that were not silenced", "php.error.count > 100",
     PHP_NUMBER(error_count)},
    {"php.error.type", XP_KEY_STRING, "An error's level", "php.error.type = E_WARNING",
     GROUP(ERROR, type), FORM(ONE_CASE)},
    {"php.error.message", XP_KEY_STRING, "An error's first line",
     "php.error.message contains Undefined", GROUP(ERROR, message), FORM(MESSAGE)},
    {"php.error.id", XP_KEY_STRING, "An error of the overview", "php.error.id", GROUP(ERROR, id)},
    {"php.error.component", XP_KEY_STRING, "A component that raised an error",
     "php.error.component = woocommerce", GROUP(COMPONENT, name), WITH(errors)},
    {"db.count", XP_KEY_NUMBER, "Number of queries", "db.count > 100", PHP_NUMBER(query_count)},
    {"db.time", XP_KEY_TIME, "Time in queries", "db.time > 250ms",
     PHP_NUMBER(layer_us[XP_LAYER_DB])},
    {"db.query", XP_KEY_STRING, "A query's text", "db.query contains \"wp_postmeta\"",
     SUBJECTS(QUERIES), FORM(SQL)},
    {"db.fingerprint", XP_KEY_STRING, "A query's text without its values",
     "db.fingerprint = \"SELECT SLEEP(?)\"", GROUP(STATEMENT, name)},
    {"db.id", XP_KEY_STRING, "A statement of the overview", "db.id", GROUP(STATEMENT, id)},
    {"db.component", XP_KEY_STRING, "A component that ran a query", "db.component = woocommerce",
     GROUP(COMPONENT, name), WITH(queries)},
    {"remote.count", XP_KEY_NUMBER, "Number of remote calls", "remote.count > 0",
     PHP_NUMBER(remote_count)},
    {"remote.time", XP_KEY_TIME, "Time in HTTP calls, mail and other sockets", "remote.time > 1",
     PHP_NUMBER(layer_us[XP_LAYER_REMOTE])},
    {"remote.url", XP_KEY_STRING, "A remote call's URL", "remote.url contains amazonaws",
     SUBJECTS(REMOTE), FORM(URL)},
    {"remote.host", XP_KEY_STRING, "A remote call's host and port", "remote.host = api.example.com",
     GROUP(REMOTE, name), FORM(ONE_CASE)},
    /* xp_key_find() takes the first key that matches, so "call." comes after the longer two. */
    {"remote.failed", XP_KEY_STRING, "The host of a remote call that failed", "remote.failed",
     GROUP(REMOTE, name), WITH(errors), FORM(ONE_CASE)},
    {"remote.component", XP_KEY_STRING, "A component that waited for a remote call",
     "remote.component = jetpack", GROUP(COMPONENT, name), WITH(remote_us)},
    {"call.count.", XP_KEY_NUMBER, "Number of calls of one kind", "call.count.mail > 1",
     CALL_TOTAL(count)},
    {"call.time.", XP_KEY_TIME, "Time in calls of one kind", "call.time.mail > 100ms",
     CALL_TOTAL(time_us)},
    {"call.", XP_KEY_STRING, "What a call of one kind did", "call.mail", GROUP(CALL, name)},
    {"cache.time", XP_KEY_TIME, "Time in calls to a cache", "cache.time > 50ms",
     PHP_NUMBER(layer_us[XP_LAYER_CACHE])},
    {"wait.time", XP_KEY_TIME, "Time in sleeps, locks, programs and PHP-FPM's queue", "wait.time > 100ms",
     NUMBER(layer_us[XP_LAYER_WAIT])},
    {"httpd.time", XP_KEY_TIME, "Time outside PHP", "httpd.time > 1",
     NUMBER(layer_us[XP_LAYER_HTTPD])},
    {"function", XP_KEY_STRING, "A function on any of the trace's stacks",
     "function = \"WP_Query::get_posts\"", FRAMES("")},
    {"hook", XP_KEY_STRING, "A hook or event on any of the trace's stacks", "hook = the_content",
     FRAMES(XP_HOOK_FRAME)},
    {"hook.id", XP_KEY_STRING, "A hook's callback or a template of the overview", "hook.id",
     GROUP(HOOK, id)},
    {"template", XP_KEY_STRING, "A template on any of the trace's stacks", "template = orders.list",
     FRAMES(XP_TEMPLATE_FRAME)},
    {"span", XP_KEY_STRING, "A span's name", "span = checkout", SUBJECTS(SPANS)},
    {"finding", XP_KEY_STRING, "A finding's kind", "finding = n-plus-one",
     .offset = offsetof(xp_summary_t, finding_kinds), .visit = finding_kinds},
    {"finding.id", XP_KEY_STRING, "A finding of the overview", "finding.id", GROUP(FINDING, id)},
    {"component", XP_KEY_STRING, "A plugin, theme or package that was charged with something",
     "component = woocommerce", GROUP(COMPONENT, name)},
    {.name = NULL},
};
// clang-format on

const xp_key_t *xp_key_find(const char **suffix, const char *name)
{
    size_t length = strlen(name);

    for (const xp_key_t *key = xp_keys; key->name != NULL; key++) {
        size_t key_length = strlen(key->name);
        bool takes_suffix = key->name[key_length - 1] == '.';

        if (xp_starts_with(name, length, key->name) && takes_suffix == (length > key_length)) {
            *suffix = name + key_length;
            return key->type == XP_KEY_STRING && key->expansion != NULL
                       ? xp_key_find(suffix, key->expansion)
                       : key;
        }
    }
    return NULL;
}

const char *xp_key_type_name(xp_key_type_t type)
{
    static const char *const names[] = {"boolean", "number", "time", "size", "string", "any"};

    return names[type];
}
