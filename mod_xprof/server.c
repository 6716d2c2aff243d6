/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/server.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <apr_strings.h>
#include <http_core.h>
#include <http_main.h>
#include <http_request.h>
#include <mpm_common.h>
#include <util_mutex.h>

#include "engine/base/allowance.h"
#include "engine/base/hot.h"
#include "engine/base/log.h"
#include "engine/collector/collector.h"
#include "engine/shm/handover.h"
#include "mod_xprof/config.h"
#include "mod_xprof/state_dir.h"
#include "mod_xprof/supervisor.h"

#define MUTEX_TYPE "xprof"
#define LOCK_TIMEOUT_NS (3 * XP_NS_PER_SECOND)
#define PREDECESSOR_WAIT_NS (2 * XP_NS_PER_SECOND)

/** What outlives a restart, which unloads this module: so no pointers to its code or literals. */
typedef struct {
    apr_pool_t *pool; /* NULL until the rest exists. */
    char state_dir[sizeof((xp_settings_t *)0)->state_dir];
    const char *address; /* The value of XP_SEGMENT_VARIABLE. */
    xp_segment_t *segment;
    uint64_t epoch;
    apr_time_t started;
    apr_global_mutex_t *mutex;
    xp_collector_files_t files;
} lasting_t;

static lasting_t *lasting XP_HOT_DATA;
static xp_server_t server XP_HOT_DATA;
static const char *failure = "httpd is still starting.";

const xp_server_t *xp_server(void)
{
    return server.segment ? &server : NULL;
}

const char *xp_server_failure(void)
{
    return failure;
}

apr_status_t xp_server_lock(void)
{
    uint64_t deadline = xp_clock_now() + LOCK_TIMEOUT_NS;
    apr_status_t rv;

    /* Not every kind of mutex that the Mutex directive offers has a timed lock. */
    while (APR_STATUS_IS_EBUSY(rv = apr_global_mutex_trylock(lasting->mutex))) {
        if (xp_clock_now() > deadline || !xp_allowance_may_wait()) {
            return APR_TIMEUP;
        }
        apr_sleep(500);
    }
    return rv;
}

void xp_server_unlock(void)
{
    (void)apr_global_mutex_unlock(lasting->mutex);
}

apr_status_t xp_collector_call(xp_bytes_t *reply, const char *command, xp_bytes_t request,
                               apr_interval_time_t timeout, apr_pool_t *pool)
{
    if (reply) {
        *reply = (xp_bytes_t){"", 0};
    }
    /* A collector that has yet to give its first sign of life is worth waiting for. */
    if (!xp_segment_has_collector(server.segment) && server.segment->collector.heartbeat_ns != 0) {
        return APR_ECONNREFUSED;
    }
    if (xp_collector_busy_ns(server.segment) > XP_COLLECTOR_STALL_NS) {
        return APR_EBUSY;
    }
    return xp_channel_call(reply, &lasting->files.channel, command, request, timeout, pool);
}

static void log_to_httpd(xp_log_level_t level, apr_status_t status, const char *message)
{
    static const int levels[] = {[XP_LOG_ERROR] = APLOG_ERR,
                                 [XP_LOG_WARNING] = APLOG_WARNING,
                                 [XP_LOG_NOTICE] = APLOG_NOTICE,
                                 [XP_LOG_DEBUG] = APLOG_DEBUG};

    ap_log_error(APLOG_MARK, levels[level], status, ap_server_conf, "%s", message);
}

static void close_if_open(int *file)
{
    if (*file >= 0) {
        close(*file);
        *file = -1;
    }
}

/** httpd's children keep only the segment's file, which the probe maps under mod_php. */
static void close_collectors_files(void)
{
    xp_channel_close_listener(&lasting->files.channel);
    close_if_open(&lasting->files.turn);
    close_if_open(&lasting->files.handover);
}

static void discard_lasting(void)
{
    if (lasting->pool) {
        close_collectors_files();
        close_if_open(&lasting->files.segment);
        apr_pool_destroy(lasting->pool);
    }
    *lasting =
        (lasting_t){.files = {.channel.listener = -1, .turn = -1, .handover = -1, .segment = -1}};
}

/** @return NULL, or what could not be made */
static const char *create_lasting(apr_status_t *rv, server_rec *main_server)
{
    xp_collector_files_t *files = &lasting->files;
    apr_pool_t *pool = lasting->pool;

    ap_random_insecure_bytes(&lasting->epoch, sizeof lasting->epoch);
    lasting->started = apr_time_now();
    files->turn = memfd_create("xprof-turn", MFD_CLOEXEC);
    *rv = files->turn < 0 ? errno : xp_channel_open(&files->channel);
    if (*rv != APR_SUCCESS) {
        return "the collector's socket";
    }
    *rv = xp_handover_listen(&files->handover, lasting->epoch);
    if (*rv != APR_SUCCESS) {
        return "the socket for PHP workers";
    }
    *rv = ap_global_mutex_create(&lasting->mutex, NULL, MUTEX_TYPE, NULL, main_server, pool, 0);
    if (*rv != APR_SUCCESS) {
        return "the mutex";
    }
    *rv = xp_segment_create(&lasting->segment, &files->segment, pool);
    if (*rv != APR_SUCCESS) {
        return "the shared memory";
    }
    xp_handover_address_t address = {lasting->epoch, files->segment, lasting->state_dir};
    lasting->address = xp_handover_address_format(&address, pool);
    return NULL;
}

/** A server that was just told to stop may still hold the directory for a moment. */
static apr_status_t claim_state_dir(const char *path, apr_pool_t *scratch)
{
    uint64_t deadline = xp_clock_now() + PREDECESSOR_WAIT_NS;
    bool is_first_start = ap_state_query(AP_SQ_CONFIG_GEN) <= 2;
    apr_status_t rv;

    while ((rv = xp_state_dir_claim(path, scratch)) == APR_EBUSY && is_first_start &&
           xp_clock_now() < deadline) {
        apr_sleep(20000);
    }
    return rv;
}

/** @return NULL, or why the profiler must stay off */
static const char *prepare(const char *state_dir, server_rec *main_server, apr_pool_t *pconf)
{
    const char *key = apr_psprintf(main_server->process->pool, "xprof-%u", XP_LAYOUT_VERSION);
    apr_status_t rv = claim_state_dir(state_dir, pconf);

    if (rv == APR_EBUSY) {
        return apr_psprintf(pconf, "another server uses %s. Give this one its own XProfStateDir.",
                            state_dir);
    }
    if (rv != APR_SUCCESS) {
        ap_log_error(APLOG_MARK, APLOG_ERR, rv, main_server,
                     "cannot make XProfStateDir %s, so nothing will be stored", state_dir);
    }
    lasting = ap_retained_data_get(key);
    if (!lasting) {
        lasting = ap_retained_data_create(key, sizeof *lasting);
    }
    if (lasting->pool && strcmp(lasting->state_dir, state_dir) == 0) {
        return NULL;
    }
    discard_lasting();
    apr_cpystrn(lasting->state_dir, state_dir, sizeof lasting->state_dir);
    rv = apr_pool_create(&lasting->pool, main_server->process->pool);
    const char *missing = rv == APR_SUCCESS ? create_lasting(&rv, main_server) : "a pool";
    if (missing) {
        discard_lasting();
        return apr_psprintf(pconf, "it cannot create %s: %pm.", missing, &rv);
    }
    return NULL;
}

static int register_mutex(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp)
{
    (void)plog;
    (void)ptemp;
    server.segment = NULL; /* A module that is linked in statically is never reloaded. */
    xp_log_set_sink(log_to_httpd);
    return ap_mutex_register(pconf, MUTEX_TYPE, NULL, APR_LOCK_DEFAULT, 0) == APR_SUCCESS
               ? OK
               : HTTP_INTERNAL_SERVER_ERROR;
}

static int start(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *main_server)
{
    xp_server_config_t *config = ap_get_module_config(main_server->module_config, &xprof_module);
    const xp_dir_config_t *usual =
        ap_get_module_config(main_server->lookup_defaults, &xprof_module);

    (void)plog;
    (void)ptemp;
    if (ap_state_query(AP_SQ_MAIN_STATE) == AP_SQ_MS_CREATE_PRE_CONFIG) {
        return OK;
    }
    config->settings.is_tracing_off = usual->trace_mode == XP_TRACE_OFF;
    failure = prepare(config->settings.state_dir, main_server, pconf);
    if (failure) {
        ap_log_error(APLOG_MARK, APLOG_ERR, 0, main_server, "the profiler is off: %s", failure);
        return OK;
    }
    server = (xp_server_t){lasting->segment,  lasting->epoch,   &config->settings, config->cluster,
                           config->receivers, lasting->started, getpid()};
    xp_segment_publish(server.segment, server.epoch, server.settings);
    return OK;
}

static int start_collector(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp,
                           server_rec *main_server)
{
    (void)plog;
    (void)ptemp;
    (void)main_server;
    if (xp_server()) {
        xp_supervisor_start(&server, &lasting->files, pconf);
    }
    return OK;
}

static int check_periodically(apr_pool_t *pool, server_rec *main_server)
{
    apr_pool_t *scratch;

    (void)main_server;
    if (xp_server() && apr_pool_create(&scratch, pool) == APR_SUCCESS) {
        (void)xp_state_dir_claim(server.settings->state_dir, scratch);
        xp_supervisor_check(scratch);
        apr_pool_destroy(scratch);
    }
    return DECLINED;
}

static void enter_child(apr_pool_t *pchild, server_rec *main_server)
{
    /* Under httpd -X the parent is its own only child. */
    if (getpid() == server.parent) {
        return;
    }
    xp_state_dir_release();
    if (!xp_server()) {
        return;
    }
    close_collectors_files();
    apr_status_t rv = apr_global_mutex_child_init(
        &lasting->mutex, apr_global_mutex_lockfile(lasting->mutex), pchild);
    if (rv != APR_SUCCESS) {
        ap_log_error(APLOG_MARK, APLOG_ERR, rv, main_server, "cannot open the mutex");
        failure = "this worker cannot open the mutex; see the error log.";
        server.segment = NULL;
    }
}

static int append_label(void *request, const char *key, const char *value)
{
    request_rec *r = request;
    const char *earlier = apr_table_get(r->subprocess_env, XP_LABELS_VARIABLE);

    apr_table_setn(r->subprocess_env, XP_LABELS_VARIABLE,
                   apr_pstrcat(r->pool, earlier ? earlier : "", earlier ? "&" : "", key, "=",
                               ap_escape_urlencoded(r->pool, value), NULL));
    return 1;
}

static XP_HOT int tell_probe(request_rec *r)
{
    if (xp_server()) {
        apr_table_setn(r->subprocess_env, XP_SEGMENT_VARIABLE, lasting->address);
    }
    if (xp_site_labels(r)) {
        apr_table_unset(r->subprocess_env, XP_LABELS_VARIABLE); /* A subrequest inherits it. */
        apr_table_do(append_label, r, xp_site_labels(r), NULL);
    }
    return DECLINED;
}

void xp_server_register_hooks(void)
{
    ap_hook_pre_config(register_mutex, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_post_config(start, NULL, NULL, APR_HOOK_FIRST);
    ap_hook_post_config(start_collector, NULL, NULL, APR_HOOK_REALLY_LAST);
    ap_hook_monitor(check_periodically, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_child_init(enter_child, NULL, NULL, APR_HOOK_REALLY_FIRST);
    ap_hook_fixups(tell_probe, NULL, NULL, APR_HOOK_LAST);
}
