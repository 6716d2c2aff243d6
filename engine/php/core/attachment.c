/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/attachment.h"

#include <pthread.h>

#include <apr_general.h>
#include <apr_strings.h>

#include "engine/base/file.h"
#include "engine/base/hot.h"
#include "engine/php/core/command.h"
#include "engine/php/core/probe.h"
#include "engine/shm/handover.h"

#include <SAPI.h>

#define RETRY_NS XP_NS_PER_SECOND
#define MAX_WAIT_MS 5000

/* A command has one chance to attach, and no client that waits for it. */
#define MIN_COMMAND_WAIT_MS 250

/* The collector's heart beats every 100 ms. After this silence, a worker looks for a new httpd. */
#define SUSPICIOUS_SILENCE_NS (250 * XP_NS_PER_MS)

static struct {
    bool has_apr;
    apr_pool_t *pool; /* Holds the mapping. */
    xp_segment_t *segment;
    uint64_t epoch;
    uint64_t register_at;
    bool is_forked;
    uint64_t settings_hash;
    xp_settings_t settings;

    /* XP_SEGMENT_VARIABLE as httpd last gave it, whether or not attaching worked. */
    char address[sizeof((xp_settings_t *)0)->state_dir + 32];
} attachment;

/** The tries to attach to the segment at that address. */
static struct {
    int connection; /* On which the collector's answer has yet to come, or -1. */
    uint64_t retry_at;
    bool has_waited;
    bool has_reported;
    apr_status_t result; /* of a command's latest */
} tries = {.connection = -1};

static xp_segment_t *request_segment XP_HOT_DATA;

xp_segment_t *xp_probe_segment(void)
{
    return request_segment;
}

uint64_t xp_probe_epoch(void)
{
    return attachment.epoch;
}

const xp_settings_t *xp_probe_settings(void)
{
    return &attachment.settings;
}

uint64_t xp_probe_settings_hash(void)
{
    return attachment.settings_hash;
}

const char *xp_probe_getenv(const char *name)
{
    return sapi_module.getenv && SG(server_context) ? sapi_module.getenv(name, strlen(name)) : NULL;
}

static void close_connection(void)
{
    if (tries.connection >= 0) {
        close(tries.connection);
        tries.connection = -1;
    }
}

static void detach(void)
{
    close_connection();
    request_segment = NULL;
    if (attachment.segment) {
        for (size_t i = 0; i < XP_PART_COUNT; i++) {
            if (xp_parts[i]->detach) {
                xp_parts[i]->detach();
            }
        }
        attachment.segment = NULL;
    }
    if (attachment.pool) {
        apr_pool_destroy(attachment.pool);
        attachment.pool = NULL;
    }
    attachment.settings_hash = 0;
    attachment.register_at = 0;
}

static apr_status_t map_segment(int file)
{
    attachment.has_apr = attachment.has_apr || apr_initialize() == APR_SUCCESS;
    apr_status_t rv = apr_pool_create_unmanaged(&attachment.pool);
    return rv != APR_SUCCESS
               ? rv
               : xp_segment_attach(&attachment.segment, file, attachment.epoch, attachment.pool);
}

/** From another network namespace, only the socket in the state directory can be reached. */
static apr_status_t connect_to_collector(const xp_handover_address_t *address)
{
    const char *setting = INI_STR("xprof.state_dir");
    apr_status_t rv = xp_handover_connect(&tries.connection, address->epoch);
    bool is_denied = rv == APR_EACCES;

    if (rv != APR_SUCCESS) {
        rv = xp_handover_connect_in(&tries.connection,
                                    setting && setting[0] ? setting : address->state_dir);
    }
    return rv != APR_SUCCESS && is_denied ? APR_EACCES : rv;
}

/** Only the first connection is waited for. A late answer is taken by a later request. */
static uint64_t next_deadline(void)
{
    zend_long least_ms = xp_is_command() ? MIN_COMMAND_WAIT_MS : 0;
    zend_long wait_ms = tries.has_waited ? 0 : MAX(INI_INT("xprof.attach_wait_ms"), least_ms);

    tries.has_waited = true;
    return wait_ms > 0 ? xp_clock_now() + (uint64_t)MIN(wait_ms, MAX_WAIT_MS) * XP_NS_PER_MS : 0;
}

static apr_status_t ask_collector(const xp_handover_address_t *address)
{
    apr_status_t rv = tries.connection >= 0 ? APR_SUCCESS : connect_to_collector(address);
    int file = -1;

    if (rv == APR_SUCCESS) {
        rv = xp_handover_receive(&file, tries.connection, next_deadline());
    }
    if (rv != APR_TIMEUP) {
        close_connection();
    }
    if (rv == APR_SUCCESS) {
        rv = map_segment(file);
        close(file);
    }
    return rv;
}

static apr_status_t attach(void)
{
    xp_handover_address_t address;
    apr_status_t rv = xp_handover_address_parse(&address, attachment.address);

    if (rv != APR_SUCCESS) {
        return rv;
    }
    attachment.epoch = address.epoch;
    return strcmp(sapi_module.name, "apache2handler") == 0 ? map_segment(address.file)
                                                           : ask_collector(&address);
}

/** Health can only guess why a probe is not attached, so PHP's log gets the exact cause, once. */
static void report(apr_status_t rv)
{
    char message[512];

    /* These mend themselves: the collector is slow or was replaced, or will repair the header. */
    if (rv == APR_SUCCESS || rv == APR_TIMEUP || rv == APR_EOF || rv == APR_EAGAIN ||
        tries.has_reported || !sapi_module.log_message) {
        return;
    }
    if (rv == APR_EACCES) {
        apr_snprintf(message, sizeof message,
                     "xprof: user %d may not open the profiler's shared memory, so its requests "
                     "are not profiled. Add it to httpd's group.",
                     (int)geteuid());
    } else if (rv == APR_EMISMATCH) {
        apr_snprintf(message, sizeof message,
                     "xprof: this probe is of another version than mod_xprof, so requests are not "
                     "profiled. Install matching versions, and restart httpd and PHP-FPM.");
    } else {
        apr_snprintf(message, sizeof message,
                     "xprof: cannot get the profiler's shared memory (%pm), so requests are not "
                     "profiled. In a container of its own, PHP needs httpd's XProfStateDir "
                     "mounted at the same path, or at xprof.state_dir.",
                     &rv);
    }
    tries.has_reported = true;
    sapi_module.log_message(message, LOG_NOTICE);
}

static void follow(const char *address, uint64_t now)
{
    if (strncmp(address, attachment.address, sizeof attachment.address - 1) != 0) {
        detach();
        apr_cpystrn(attachment.address, address, sizeof attachment.address);
        tries.retry_at = 0;
        tries.has_waited = tries.has_reported = false;
    }
    if (attachment.segment || (tries.connection < 0 && now < tries.retry_at)) {
        return;
    }
    if (tries.connection < 0) {
        detach(); /* Frees what a failed try left. */
    }
    tries.retry_at = now + RETRY_NS;
    report(attach());
}

/* A command's httpd is whichever answers on the socket in the state directory. */

static apr_status_t ask_for_command(int *file)
{
    apr_status_t rv = APR_SUCCESS;

    if (tries.connection < 0) {
        rv = xp_command_obstacle()
                 ? APR_ENOENT
                 : xp_handover_connect_in(&tries.connection, xp_command_state_dir());
    }
    if (rv == APR_SUCCESS) {
        rv = xp_handover_receive(file, tries.connection, next_deadline());
    }
    if (rv == APR_TIMEUP) {
        tries.connection = xp_descriptor_move_up(tries.connection);
    } else {
        tries.has_waited = false;
        close_connection();
    }
    return rv;
}

static void follow_state_dir(uint64_t now)
{
    int file = -1;

    /* The heartbeat is by the exact clock, which is ahead of `now`. */
    if ((attachment.segment &&
         attachment.segment->collector.heartbeat_ns + SUSPICIOUS_SILENCE_NS > now) ||
        (tries.connection < 0 && now < tries.retry_at)) {
        return;
    }
    tries.retry_at = now + SUSPICIOUS_SILENCE_NS;
    tries.result = ask_for_command(&file);
    if (tries.result == APR_SUCCESS) {
        uint64_t epoch = xp_segment_epoch_of(file);

        if (!attachment.segment || epoch != attachment.epoch) {
            detach();
            attachment.epoch = epoch;
            tries.result = map_segment(file);
        }
        close(file);
    } else if (attachment.segment && !xp_segment_has_collector(attachment.segment)) {
        detach();
    }
}

const char *xp_attachment_problem(void)
{
    const char *obstacle = xp_command_obstacle();

    if (obstacle) {
        return obstacle;
    }
    switch (tries.result) {
    case APR_EACCES:
        return "httpd refused this user. Add it to httpd's group.";
    case APR_EMISMATCH:
        return "this probe is of another version than mod_xprof. Install matching versions.";
    case ECONNREFUSED:
        return "httpd is not running.";
    default:
        return "httpd's collector did not answer. /api/health may say why.";
    }
}

/** @return false if this segment's settings were never read, so that secrets could slip by */
static bool refresh_settings(void)
{
    xp_settings_t settings;
    uint64_t hash;

    if (attachment.segment->settings_hash != attachment.settings_hash &&
        xp_segment_read_settings(&settings, &hash, attachment.segment)) {
        attachment.settings = settings;
        attachment.settings_hash = hash;
    }
    return attachment.settings_hash != 0;
}

static void register_probe(bool is_off, xp_timing_t timing, const char *reason, uint64_t now)
{
    xp_probe_info_t info;

    memset(&info, 0, sizeof info);
    apr_cpystrn(info.sapi, sapi_module.name, sizeof info.sapi);
    apr_cpystrn(info.php_version, PHP_VERSION, sizeof info.php_version);
    apr_cpystrn(info.version, XP_VERSION, sizeof info.version);
    apr_cpystrn(info.message, reason, sizeof info.message);
    info.is_off = is_off;
    info.timing = timing;
    xp_probe_registry_add(&attachment.segment->probes, &info, xp_clock_wall_us() / 1000000);
    attachment.register_at = now + XP_NS_PER_SECOND;
}

/** @return whether this request has a segment */
static bool attach_for_request(uint64_t *now)
{
    const char *address = xp_probe_getenv(XP_SEGMENT_VARIABLE);

    if (xp_is_command() ? xp_command_ban() != NULL : !address || attachment.is_forked) {
        return false;
    }
    *now = xp_clock_coarse();
    if (address) {
        follow(address, *now);
    } else {
        follow_state_dir(*now);
    }
    return attachment.segment && refresh_settings();
}

void xp_attachment_begin_request(xp_timing_t timing, const char *reason)
{
    uint64_t now;

    if (attach_for_request(&now)) {
        request_segment = attachment.segment;
        if (now >= attachment.register_at) {
            register_probe(false, timing, reason, now);
        }
    }
}

void xp_attachment_decline_request(const char *reason)
{
    uint64_t now;

    if (attach_for_request(&now) && now >= attachment.register_at) {
        register_probe(true, XP_TIMING_NONE, reason, now);
    }
}

void xp_attachment_end_request(void)
{
    request_segment = NULL;
}

void xp_attachment_leave(void)
{
    detach();
    tries.retry_at = 0;
}

/**
 * What a request forks is not the request: it must not write a second copy of its records.
 * A command's child keeps the segment for its own jobs.
 */
static void leave_in_child(void)
{
    if (!xp_is_command()) {
        attachment.is_forked |= request_segment != NULL;
        request_segment = NULL;
    }
    close_connection(); /* Its answer is for the parent. */
}

void xp_attachment_startup(void)
{
    xp_settings_init(&attachment.settings);
    pthread_atfork(NULL, NULL, leave_in_child);
}

void xp_attachment_shutdown(void)
{
    detach();
    attachment.address[0] = '\0';
    if (attachment.has_apr) {
        apr_terminate();
        attachment.has_apr = false;
    }
}
