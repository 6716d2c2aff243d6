/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/prof.h"

#include <unistd.h>

#include <apr_strings.h>

#include "engine/base/number.h"
#include "engine/base/text.h"
#include "engine/sampler/session.h"
#include "mod_xprof/api/profile_reply.h"

#define DEFAULT_SECONDS 10
#define MAX_REFRESH_DELAY 3600
#define POLL_SECONDS 2

/* All that a request to start a session asks for. */
typedef struct {
    xp_session_options_t session;
    xp_result_ticket_t ticket;
    uint64_t refresh_delay;
} session_request_t;

static int reply_text(xp_api_request_t *request, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static int reply_text(xp_api_request_t *request, int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = apr_pvsprintf(request->pool, format, arguments);
    va_end(arguments);
    text = apr_pstrcat(request->pool, xp_text_clean(text, strlen(text), request->pool), "\n", NULL);
    return xp_reply_bytes(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

static const char *url_of(const xp_api_request_t *request, const char *path)
{
    return ap_escape_uri(request->pool, apr_pstrcat(request->pool, request->prefix, path, NULL));
}

/* A running session's ticket comes from shared memory, so nothing in it is taken on trust. */
static const char *name_of(const xp_api_request_t *request, const xp_result_ticket_t *ticket)
{
    return apr_pstrndup(request->pool, ticket->name, sizeof ticket->name - 1);
}

static const char *result_url(const xp_api_request_t *request, const xp_result_ticket_t *ticket)
{
    xp_output_options_t options = ticket->options;

    xp_output_options_repair(&options);
    return url_of(request, apr_pstrcat(request->pool, "/prof/results/", name_of(request, ticket),
                                       ".", xp_output_format(options.output)->extension, NULL));
}

/* The servlet's own syntax, with no space and no "url=". */
static void set_refresh(xp_api_request_t *request, uint64_t seconds, const char *url)
{
    apr_table_setn(request->r->headers_out, "Refresh",
                   apr_psprintf(request->pool, "%" APR_UINT64_T_FMT ";%s", seconds, url));
}

static unsigned whole_seconds(uint64_t ns)
{
    return (unsigned)((ns + XP_NS_PER_SECOND / 2) / XP_NS_PER_SECOND);
}

static const char *event_name(const xp_session_t *session)
{
    const xp_event_t *event = xp_event_at(session->options.event);

    return event != NULL ? event->name : "unknown";
}

static const char *read_event(uint32_t *index, const xp_api_request_t *request)
{
    const char *name = xp_api_param(request, "event");
    const char *message = "Unknown event. Choose one of: ";

    if (name == NULL || *name == '\0' || xp_event_find(index, name)) {
        return NULL;
    }
    for (uint32_t i = 0; xp_event_at(i) != NULL; i++) {
        message = apr_pstrcat(request->pool, message, xp_event_at(i)->name,
                              xp_event_at(i + 1) != NULL ? ", " : ".", NULL);
    }
    return message;
}

static const char *read_duration(uint32_t *seconds, const xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "duration");
    double number = DEFAULT_SECONDS;

    if (text != NULL && *text != '\0' && !xp_number_parse(&number, text, XP_NUMBER_SIGN)) {
        return "duration must be a number of seconds. It is clamped to between 1 and 3600.";
    }
    *seconds = number < 1                        ? 1
               : number > XP_SESSION_MAX_SECONDS ? XP_SESSION_MAX_SECONDS
                                                 : (uint32_t)(number + 0.5);
    return NULL;
}

static const char *read_request(session_request_t *wanted, xp_api_request_t *request)
{
    xp_session_options_t *session = &wanted->session;
    uint64_t bufsize = 0;
    uint64_t pid = 0;
    const char *messages[] = {
        read_event(&session->event, request),
        read_duration(&session->seconds, request),
        xp_api_count(&session->interval, request, "interval", 1, XP_SESSION_MAX_INTERVAL),
        xp_api_count(&bufsize, request, "bufsize", 1, INT64_MAX),
        xp_api_count(&pid, request, "pid", 1, INT32_MAX),
        xp_api_count(&wanted->refresh_delay, request, "refreshDelay", 0, MAX_REFRESH_DELAY),
        xp_api_output_options(&wanted->ticket.options, request),
    };

    session->bufsize = bufsize < UINT32_MAX ? (uint32_t)bufsize : UINT32_MAX;
    session->pid = (int32_t)pid;
    session->threads = xp_api_flag(request, "thread");
    /* The workers cut the stacks to this depth, so the result needs no further cut. */
    session->depth = wanted->ticket.options.depth;
    wanted->ticket.options.depth = 0;
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
        if (messages[i] != NULL) {
            return messages[i];
        }
    }
    return NULL;
}

static const char *note_change(apr_pool_t *pool, const char *name, uint64_t asked, uint64_t used,
                               const char *unit)
{
    if (asked == 0 || asked == used) {
        return "";
    }
    return apr_psprintf(pool,
                        "\nNote: %s is %" APR_UINT64_T_FMT " %s, the nearest that is allowed.",
                        name, used, unit);
}

static int reply_started(xp_api_request_t *request, const session_request_t *wanted,
                         const xp_session_t *session)
{
    const xp_session_options_t *asked = &wanted->session;
    const xp_session_options_t *used = &session->options;
    const char *url = result_url(request, &wanted->ticket);
    const char *unit = xp_unit_name(xp_event_at(used->event)->unit);
    uint64_t wait = used->seconds + wanted->refresh_delay;

    set_refresh(request, wait, url);
    apr_table_setn(request->r->headers_out, "Location", url);
    return reply_text(
        request, HTTP_ACCEPTED,
        "Started [%s] profiling. This page will automatically redirect to %s after "
        "%" APR_UINT64_T_FMT " seconds.%s%s%s",
        event_name(session), url, wait,
        note_change(request->pool, "interval", asked->interval, used->interval, unit),
        note_change(request->pool, "jstackdepth", asked->depth, used->depth, "frames"),
        note_change(request->pool, "bufsize", asked->bufsize, used->bufsize, "frames"));
}

static int reply_busy(xp_api_request_t *request, const xp_session_t *running)
{
    unsigned left = whole_seconds(xp_session_remaining_ns(running));
    const char *earlier = "";
    char finished[APR_RFC822_DATE_LEN];
    xp_result_t last;

    if (xp_result_last(&last, request->server->settings, request->pool)) {
        apr_rfc822_date(finished, last.finished);
        earlier = apr_psprintf(
            request->pool, "\nLast result: %s (%s, %u seconds, completed %s). %s leads to it.",
            result_url(request, &last.ticket), last.event, whole_seconds(last.duration_ns),
            finished, apr_pstrcat(request->pool, url_of(request, "/prof"), "?last", NULL));
    }
    apr_table_setn(request->r->headers_out, "Retry-After", apr_itoa(request->pool, (int)left + 1));
    return reply_text(request, HTTP_CONFLICT,
                      "Another instance of profiler is already running.%s\n"
                      "The running [%s] session has %u seconds left. DELETE %s stops it.",
                      earlier, event_name(running), left, url_of(request, "/prof"));
}

static int start_session(xp_api_request_t *request, session_request_t *wanted)
{
    xp_session_t session;
    const char *reason = "";

    xp_result_name(&wanted->ticket, xp_event_at(wanted->session.event)->name, apr_time_now());
    apr_status_t rv = xp_server_lock();
    if (rv != APR_SUCCESS) {
        return reply_text(request, HTTP_INTERNAL_SERVER_ERROR,
                          "Unable to acquire the lock that guards sessions: %s.",
                          apr_psprintf(request->pool, "%pm", &rv));
    }
    rv = xp_session_start(&session, &reason, request->server->segment, &wanted->session,
                          &wanted->ticket, request->pool);
    xp_server_unlock();

    switch (rv) {
    case APR_SUCCESS:
        return reply_started(request, wanted, &session);
    case APR_EBUSY:
        return reply_busy(request, &session);
    case APR_EINVAL:
        return reply_text(request, HTTP_BAD_REQUEST, "%s", reason);
    default:
        return reply_text(request, HTTP_INTERNAL_SERVER_ERROR, "Profiler error: %s", reason);
    }
}

static int redirect_to_last(xp_api_request_t *request)
{
    xp_result_t last;

    if (!xp_result_last(&last, request->server->settings, request->pool)) {
        return reply_text(request, HTTP_NOT_FOUND, "No profiling results yet. Run %s first.",
                          url_of(request, "/prof"));
    }
    const char *url = result_url(request, &last.ticket);
    apr_table_setn(request->r->headers_out, "Location", url);
    return reply_text(request, HTTP_MOVED_TEMPORARILY, "The last result is at %s", url);
}

int xp_api_prof(xp_api_request_t *request)
{
    session_request_t wanted = {0};

    if (xp_api_flag(request, "last")) {
        return redirect_to_last(request);
    }
    const char *message = read_request(&wanted, request);
    if (message != NULL) {
        return reply_text(request, HTTP_BAD_REQUEST, "%s", message);
    }
    /* Refuse now if the result could not be stored, and not after an hour of sampling. */
    if (access(request->server->settings->state_dir, W_OK | X_OK) != 0) {
        return reply_text(request, HTTP_INTERNAL_SERVER_ERROR,
                          "Profiler error: the result could not be stored, as httpd's user cannot "
                          "write to XProfStateDir.");
    }
    return start_session(request, &wanted);
}

int xp_api_prof_stop(xp_api_request_t *request)
{
    xp_session_t session;

    if (!xp_session_current(&session, request->server->segment)) {
        return reply_text(request, HTTP_NOT_FOUND, "No session is running.");
    }
    const char *url = result_url(request, &session.ticket);

    xp_session_stop(request->server->segment, &session);
    apr_table_setn(request->r->headers_out, "Location", url);
    return reply_text(request, HTTP_ACCEPTED, "Stopped [%s] profiling. The result will be at %s",
                      event_name(&session), url);
}

int xp_api_prof_events(xp_api_request_t *request)
{
    json_t *events = json_array();
    const xp_event_t *event;

    for (uint32_t i = 0; (event = xp_event_at(i)) != NULL; i++) {
        json_array_append_new(events,
                              json_pack("{ss ss sI so}", "name", event->name, "unit",
                                        xp_unit_name(event->unit), "interval",
                                        (json_int_t)event->default_interval, "unavailable",
                                        xp_json_text(xp_event_obstacle(event, request->pool))));
    }
    return xp_reply_json(request, HTTP_OK, json_pack("{so}", "events", events));
}

static json_t *describe_run(const xp_api_request_t *request, const xp_result_ticket_t *ticket,
                            const char *event, apr_time_t start, double seconds)
{
    return json_pack("{so ss so sf sf}", "name", xp_json_text(name_of(request, ticket)), "url",
                     result_url(request, ticket), "event", xp_json_text(event), "start",
                     (double)start / APR_USEC_PER_SEC, "duration_ms", seconds * 1000);
}

static json_t *describe_session(const xp_api_request_t *request, const xp_session_t *session)
{
    json_t *run = describe_run(request, &session->ticket, event_name(session), session->start,
                               (double)xp_session_length_ns(session) / XP_NS_PER_SECOND);

    json_object_set_new(
        run, "remaining_ms",
        json_integer((json_int_t)(xp_session_remaining_ns(session) / XP_NS_PER_MS)));
    return run;
}

static json_t *describe_result(const xp_api_request_t *request, const xp_result_t *result)
{
    json_t *run = describe_run(request, &result->ticket, result->event, result->start,
                               (double)result->duration_ns / XP_NS_PER_SECOND);

    json_object_set_new(run, "samples", json_integer((json_int_t)result->samples));
    json_object_set_new(run, "dropped", json_integer((json_int_t)result->dropped));
    json_object_set_new(run, "bytes", json_integer((json_int_t)result->file_size));
    json_object_set_new(run, "error", xp_json_text(result->failure));
    return run;
}

/* A result is stored before its session ends, so asking in this order never misses it. */
int xp_api_prof_results(xp_api_request_t *request)
{
    xp_session_t session;
    bool running = xp_session_current(&session, request->server->segment);
    const apr_array_header_t *stored = xp_result_list(request->server->settings, request->pool);
    json_t *results = json_array();

    for (int i = 0; i < stored->nelts; i++) {
        const xp_result_t *result = &APR_ARRAY_IDX(stored, i, xp_result_t);

        if (!running || strcmp(result->ticket.name, name_of(request, &session.ticket)) != 0) {
            json_array_append_new(results, describe_result(request, result));
        }
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{so so}", "running",
                                   running ? describe_session(request, &session) : json_null(),
                                   "results", results));
}

static int reply_waiting(xp_api_request_t *request, const xp_session_t *session, const char *file)
{
    const char *url = url_of(request, apr_pstrcat(request->pool, "/prof/results/", file, NULL));
    const char *query = request->r->args;

    if (query != NULL && *ap_scan_vchar_obstext(query) == '\0') {
        url = apr_pstrcat(request->pool, url, "?", query, NULL);
    }
    set_refresh(request, POLL_SECONDS, url);
    return reply_text(request, HTTP_OK,
                      "The [%s] session is still running, with %u seconds left. This page "
                      "refreshes every %d seconds until the result is ready.",
                      event_name(session), whole_seconds(xp_session_remaining_ns(session)),
                      POLL_SECONDS);
}

static int reply_unreadable(xp_api_request_t *request, apr_status_t rv)
{
    if (APR_STATUS_IS_ENOENT(rv) || APR_STATUS_IS_ENOTDIR(rv)) {
        return reply_text(request, HTTP_NOT_FOUND,
                          "No such result. It may have expired, or httpd was stopped during its "
                          "session, or could not store it (see the error log). %s lists those "
                          "that exist.",
                          url_of(request, "/prof/results"));
    }
    return reply_text(request, HTTP_INTERNAL_SERVER_ERROR, "Profiler error: %s.",
                      rv == APR_ENOTIMPL ? "a later release of mod_xprof wrote this result"
                      : rv == APR_EINVAL ? "the result's file is damaged"
                                         : apr_psprintf(request->pool, "%pm", &rv));
}

/* XP_OUTPUT_COUNT if no format has this extension. */
static xp_output_t output_of_extension(const char *extension)
{
    xp_output_t output = 0;

    while (output < XP_OUTPUT_COUNT &&
           strcmp(extension, xp_output_format(output)->extension) != 0) {
        output++;
    }
    return output;
}

/* The options are the session's, then the extension's format, then this request's parameters. */
int xp_api_prof_result(xp_api_request_t *request)
{
    const char *file = xp_api_param(request, "file");
    const char *dot = strchr(file, '.');
    const char *name = apr_pstrndup(request->pool, file, strcspn(file, "."));
    xp_session_t session;
    xp_result_t result;
    xp_profile_t *profile;

    if (dot != NULL && output_of_extension(dot + 1) == XP_OUTPUT_COUNT) {
        return reply_unreadable(request, APR_ENOENT);
    }
    if (xp_session_current(&session, request->server->segment) &&
        strcmp(name, name_of(request, &session.ticket)) == 0) {
        return reply_waiting(request, &session, file);
    }
    apr_status_t rv =
        xp_result_load(&result, &profile, request->server->settings, name, request->pool);
    if (rv != APR_SUCCESS) {
        return reply_unreadable(request, rv);
    }
    if (result.failure != NULL) {
        return reply_text(request, HTTP_INTERNAL_SERVER_ERROR, "Profiler error: %s",
                          result.failure);
    }

    xp_output_options_t options = result.ticket.options;
    if (dot != NULL) {
        options.output = output_of_extension(dot + 1);
    }
    const char *message = xp_api_output_options(&options, request);
    if (message != NULL) {
        return reply_text(request, HTTP_BAD_REQUEST, "%s", message);
    }
    return xp_reply_profile_as(request, profile, &options, name);
}
