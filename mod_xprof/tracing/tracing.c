/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Follows each request through httpd's phases and decides whether it is recorded. Every static
 * file passes through here, so until that decision nothing is done but reading the clock.
 */
#include "mod_xprof/tracing/state.h"

#include <pthread.h>

#include <http_connection.h>
#include <http_protocol.h>
#include <http_request.h>
#include <util_filter.h>

#include "engine/base/hot.h"
#include "mod_xprof/config.h"
#include "mod_xprof/request.h"
#include "mod_xprof/server.h"

#define ID_VARIABLE "XPROF_TRACE_ID"

/* A longer reading phase can only be a jump of the wall clock. */
#define MAX_READING_US (INT64_C(600) * 1000000)

static struct {
    const xp_server_t *server; /* NULL where nothing is to be recorded */
    bool is_forked;
    uint64_t owner;
    uint64_t seeds[2];
    _Atomic uint64_t requests;
} child XP_HOT_DATA;

static ap_filter_rec_t *end_filter;

static uint64_t now_us(void)
{
    return xp_clock_now() / XP_NS_PER_US;
}

/* SplitMix64's finaliser. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
    return value ^ value >> 31;
}

/* Four bytes of Unix time, so that new ids are neighbours in an index, and twelve random ones. */
static void make_id(xp_request_trace_t *trace, const request_rec *origin)
{
    uint64_t count = atomic_fetch_add_explicit(&child.requests, 1, memory_order_relaxed);
    uint64_t random[] = {scramble(child.seeds[0] + count), scramble(child.seeds[1] + count)};
    uint32_t seconds = htonl((uint32_t)apr_time_sec(origin->request_time));

    memcpy(trace->id.bytes, random, sizeof random);
    memcpy(trace->id.bytes, &seconds, sizeof seconds);
    xp_trace_id_format(trace->id_text, &trace->id);
}

static XP_HOT void mark_at(xp_request_trace_t *trace, xp_phase_t phase, uint64_t time_us)
{
    size_t count = trace->mark_count;
    xp_slot_t *slot = xp_lease_slot(&trace->claim);

    if (count > 0 && trace->phases[count - 1] == phase) {
        return;
    }
    /* In a long chain of redirects, the last phases matter most. */
    count -= count == XP_MAX_PHASE_MARKS ? 2 : 0;
    trace->phases[count] = (uint8_t)phase;
    trace->marks_us[count] = time_us;
    trace->mark_count = (uint8_t)(count + 1);
    if (slot) {
        atomic_store_explicit(&slot->phase, phase, memory_order_relaxed);
    }
}

static void mark(xp_request_trace_t *trace, xp_phase_t phase)
{
    mark_at(trace, phase, now_us());
}

XP_HOT xp_request_trace_t *xp_tracing_state(request_rec *r)
{
    xp_request_state_t *state = xp_request_state(r);

    if (!state->trace) {
        request_rec *origin = xp_request_first(r);

        state->trace = apr_palloc(origin->pool, sizeof *state->trace);
        memset(state->trace, 0, offsetof(xp_request_trace_t, phases));
        make_id(state->trace, origin);
    }
    return state->trace;
}

uint64_t xp_tracing_start_us(xp_request_trace_t *trace, const request_rec *origin)
{
    if (trace->start_us == 0) {
        /* httpd took request_time from the wall clock. */
        int64_t age = xp_clock_wall_us() - origin->request_time;
        uint64_t now = now_us();
        uint64_t read_us = trace->mark_count > 0 ? trace->marks_us[0] : now;
        int64_t reading = age - (int64_t)(now - read_us);
        bool is_sane = reading > 0 && reading < MAX_READING_US && (uint64_t)reading < read_us;

        trace->start_us = read_us - (is_sane ? (uint64_t)reading : 0);
    }
    return trace->start_us;
}

static uint32_t share_of(const xp_dir_config_t *config)
{
    return config->trace_mode == XP_TRACE_UNSET ? XP_SHARE_ALL : config->trace_share;
}

/*
 * The first section on the request's way that differs from its virtual host decides. So a
 * <Location> keeps its say when a rewrite sends the request on to index.php.
 */
static XP_HOT void follow_config(xp_request_trace_t *trace, request_rec *r)
{
    const xp_dir_config_t *config = xp_dir_config(r);
    const xp_dir_config_t *usual = ap_get_module_config(r->server->lookup_defaults, &xprof_module);

    if (!trace->is_decided) {
        trace->is_on = config->trace_mode != XP_TRACE_OFF;
        trace->share = share_of(config);
        trace->is_decided =
            trace->is_on != (usual->trace_mode != XP_TRACE_OFF) || trace->share != share_of(usual);
    }
    if (xp_request_is_ours(r)) {
        trace->is_on = false;
    }
}

static void export_id(const xp_request_trace_t *trace, request_rec *r)
{
    if (trace->is_on) {
        apr_table_setn(r->subprocess_env, ID_VARIABLE, trace->id_text);
    } else {
        apr_table_unset(r->subprocess_env, ID_VARIABLE);
    }
}

static XP_HOT void reconsider(xp_request_trace_t *trace, request_rec *r)
{
    bool was_on = trace->is_on;

    follow_config(trace, r);
    if (trace->is_on != was_on) {
        export_id(trace, r);
    }
}

const char *xp_request_trace_id(request_rec *r)
{
    const xp_request_state_t *state = xp_request_state(r);

    return state->trace && state->trace->is_on && !state->is_ours ? state->trace->id_text : NULL;
}

/* An internal redirect comes here again, with its variables renamed. */
static XP_HOT int begin_request(request_rec *r)
{
    if (child.server && !r->main) {
        xp_request_trace_t *trace = xp_tracing_state(r);

        mark(trace, XP_IN_REWRITE);
        if (!r->prev) {
            follow_config(trace, r);
        }
        export_id(trace, r);
    }
    return DECLINED;
}

static XP_HOT int begin_auth(request_rec *r)
{
    if (child.server && !r->main) {
        xp_request_trace_t *trace = xp_tracing_state(r);

        mark(trace, XP_IN_AUTH);
        reconsider(trace, r);
    }
    return DECLINED;
}

/* The rules of .htaccess files run after authorisation. */
static XP_HOT int end_auth(request_rec *r)
{
    if (child.server && !r->main) {
        mark(xp_tracing_state(r), XP_IN_REWRITE);
    }
    return DECLINED;
}

static const char *handler_name(const request_rec *r)
{
    static const char magic_type[] = "application/x-httpd-";

    if (r->handler && r->handler[0] != '\0') {
        return strcmp(r->handler, "default-handler") != 0 ? r->handler : NULL;
    }
    return r->content_type && strncmp(r->content_type, magic_type, sizeof magic_type - 1) == 0
               ? r->content_type
               : NULL;
}

static xp_handler_t classify(const request_rec *r, const char *handler)
{
    const char *file = r->filename ? r->filename : "";

    if (strstr(handler, "fcgi://") || strstr(file, "fcgi://")) {
        return strstr(file, ".php") ? XP_HANDLER_FASTCGI_PHP : XP_HANDLER_OTHER;
    }
    return strstr(handler, "php") && strncmp(handler, "proxy", strlen("proxy")) != 0
               ? XP_HANDLER_MOD_PHP
               : XP_HANDLER_OTHER;
}

static apr_status_t release_slot(void *data)
{
    xp_request_trace_t *trace = data;

    if (child.server) {
        xp_lease_release(&trace->claim);
    }
    return APR_SUCCESS;
}

static void begin_running(xp_request_trace_t *trace, request_rec *r, const char *handler)
{
    request_rec *origin = xp_request_first(r);

    if (trace->handler == XP_HANDLER_OTHER) {
        trace->handler = (uint8_t)classify(r, handler);
    }
    if (!trace->is_running) {
        trace->is_running = trace->is_decided = true;
        xp_tracing_announce(trace, origin, child.owner);
        apr_pool_cleanup_register(origin->pool, trace, release_slot, apr_pool_cleanup_null);
    }
    if (!r->main) {
        ap_add_output_filter_handle(end_filter, trace, r, r->connection);
    }
}

/* The insert_filter hook runs just before the handlers. */
static XP_HOT void begin_handler(request_rec *r)
{
    if (!child.server) {
        return;
    }
    xp_request_trace_t *trace = xp_tracing_state(r);
    const char *handler = handler_name(r);

    if (handler && strcmp(handler, "redirect-handler") == 0) {
        return;
    }
    if (!r->main) {
        reconsider(trace, r);
        mark(trace, XP_IN_HANDLER);
    }
    if (handler && trace->is_on && !trace->is_logged) {
        begin_running(trace, r, handler);
    }
}

/* Only httpd's handler of static files comes after this one. */
static XP_HOT int begin_sending_file(request_rec *r)
{
    if (child.server && !r->main) {
        xp_request_trace_t *trace = xp_tracing_state(r);

        /* The handlers before it only declined, which is not worth a look at the clock. */
        mark_at(trace, XP_IN_SENDING,
                trace->mark_count > 0 ? trace->marks_us[trace->mark_count - 1] : now_us());
    }
    return DECLINED;
}

static apr_status_t watch_for_end(ap_filter_t *filter, apr_bucket_brigade *brigade)
{
    if (!APR_BRIGADE_EMPTY(brigade) && APR_BUCKET_IS_EOS(APR_BRIGADE_LAST(brigade))) {
        mark(filter->ctx, XP_IN_SENDING);
        ap_remove_output_filter(filter);
    }
    return ap_pass_brigade(filter->next, brigade);
}

/* This costs one clock read, and lets fast static files skip the rest of tracing. */
static bool may_be_slow(request_rec *origin)
{
    uint64_t age_us = (uint64_t)xp_request_duration_us(origin);

    return age_us >= child.server->settings->slow_ns / XP_NS_PER_US;
}

/* An error may come from before PHP, as for a missing script, so it says nothing of the probe. */
static void note_probe(const request_rec *final, bool has_reported)
{
    const char *site = final->server->server_hostname;
    const char *handler = handler_name(final);

    if (handler && (has_reported || final->status < HTTP_BAD_REQUEST)) {
        xp_unreported_note(&child.server->segment->unreported, site ? site : "", handler,
                           has_reported);
    }
}

static XP_HOT int end_request(request_rec *r)
{
    request_rec *origin = xp_request_first(r);

    /* A connection that timed out before its first line is no request. */
    if (!child.server || !origin->the_request || origin->the_request[0] == '\0') {
        return DECLINED;
    }
    xp_request_trace_t *trace = xp_tracing_state(origin);
    request_rec *final = xp_request_final(origin);

    reconsider(trace, final);
    if (!trace->is_on || trace->is_logged) {
        return DECLINED;
    }
    trace->is_logged = true;
    if (!trace->is_running && final->status < HTTP_BAD_REQUEST && !may_be_slow(origin)) {
        return DECLINED;
    }
    uint64_t start_us = xp_tracing_start_us(trace, origin);
    uint64_t end_us = now_us();
    const xp_slot_t *slot = xp_lease_slot(&trace->claim);
    bool ran_php = slot && slot->php_runs > 0;
    bool is_notable = final->status >= HTTP_BAD_REQUEST ||
                      (end_us - start_us) * XP_NS_PER_US >= child.server->settings->slow_ns;
    bool is_php = ran_php || trace->handler != XP_HANDLER_OTHER;

    if (is_php && slot) {
        note_probe(final, ran_php);
    }

    /*
     * Send httpd's journal for every PHP request, even if XProfTrace did not select it. The
     * collector keeps the trace if PHP turns out slow or fails, and then it needs both journals.
     */
    if (is_notable || is_php) {
        xp_tracing_send(
            trace, origin, child.owner, end_us,
            (is_notable ? XP_CHUNK_KEEP : 0) |
                (xp_trace_id_is_in_share(&trace->id, trace->share) ? XP_CHUNK_SELECTED : 0));
    }
    xp_lease_release(&trace->claim);
    return DECLINED;
}

/* A script's forked child may go on to finish the request, which is its parent's to record. */
static void leave_in_child(void)
{
    child.server = NULL;
    child.is_forked = true;
}

static void begin_process(void)
{
    child.server = xp_server();
    child.is_forked = false;
    child.owner = xp_slot_owner_self();
    if (apr_generate_random_bytes((unsigned char *)child.seeds, sizeof child.seeds) != 0) {
        child.seeds[0] = scramble(child.owner);
        child.seeds[1] = scramble(xp_clock_now());
    }
}

/* A connection that begins after a fork is the new process's own. mpm_itk forks for each one. */
static XP_HOT int begin_connection(conn_rec *c)
{
    (void)c;
    if (child.is_forked) {
        begin_process();
    }
    return DECLINED;
}

static void enter_child(apr_pool_t *pool, server_rec *server)
{
    (void)server;
    begin_process();
    xp_tracing_secrets_child_init(pool);
    pthread_atfork(NULL, NULL, leave_in_child);
}

void xp_tracing_register_hooks(void)
{
    end_filter = ap_register_output_filter("XPROF_END", watch_for_end, NULL, AP_FTYPE_RESOURCE);
    ap_hook_child_init(enter_child, NULL, NULL, APR_HOOK_FIRST);
    ap_hook_process_connection(begin_connection, NULL, NULL, APR_HOOK_FIRST);
    ap_hook_post_read_request(begin_request, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_header_parser(begin_auth, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_type_checker(end_auth, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_insert_filter(begin_handler, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_handler(begin_sending_file, NULL, NULL, APR_HOOK_REALLY_LAST - 1);
    ap_hook_log_transaction(end_request, NULL, NULL, APR_HOOK_REALLY_FIRST);
}
