/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/attachment.h"

#include <pthread.h>

#include <apr_general.h>
#include <apr_strings.h>

#include "engine/base/hot.h"
#include "engine/php/core/probe.h"

#include <SAPI.h>

static struct {
    bool has_apr;
    apr_pool_t *pool; /* Holds the mapping. */
    xp_segment_t *segment;
    uint64_t epoch;
    char address[128]; /* As httpd last gave it, whether or not attaching worked. */
    uint64_t retry_at;
    uint64_t register_at;
    bool is_forked;
    uint64_t settings_hash;
    xp_settings_t settings;
} attachment;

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

static void detach(void)
{
    if (attachment.segment) {
        for (const xp_part_t *const *part = xp_parts; *part; part++) {
            if ((*part)->detach) {
                (*part)->detach();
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

static apr_status_t attach(const char *address)
{
    char *separator;

    attachment.epoch = strtoull(address, &separator, 16);
    if (*separator != ':') {
        return APR_EINVAL;
    }
    attachment.has_apr = attachment.has_apr || apr_initialize() == APR_SUCCESS;
    apr_status_t rv = apr_pool_create_unmanaged(&attachment.pool);
    return rv != APR_SUCCESS ? rv
                             : xp_segment_attach(&attachment.segment, separator + 1,
                                                 attachment.epoch, attachment.pool);
}

/** httpd cannot tell an unattached probe from an absent one, so the log is the only witness. */
static void report(apr_status_t rv)
{
    char message[256];

    if (APR_STATUS_IS_EACCES(rv) && sapi_module.log_message) {
        apr_snprintf(message, sizeof message,
                     "xprof: user %d may not open the profiler's shared memory, so its requests "
                     "are not profiled. Add it to httpd's group.",
                     (int)geteuid());
        sapi_module.log_message(message, LOG_NOTICE);
    }
}

static void follow(const char *address, uint64_t now)
{
    bool is_new = strncmp(address, attachment.address, sizeof attachment.address - 1) != 0;

    if (is_new || (!attachment.segment && now >= attachment.retry_at)) {
        detach();
        apr_cpystrn(attachment.address, address, sizeof attachment.address);
        attachment.retry_at = now + XP_NS_PER_SECOND;
        apr_status_t rv = attach(attachment.address);
        if (is_new) {
            report(rv);
        }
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

static void register_probe(xp_timing_t timing, const char *reason, uint64_t now)
{
    xp_probe_info_t info;

    memset(&info, 0, sizeof info);
    apr_cpystrn(info.sapi, sapi_module.name, sizeof info.sapi);
    apr_cpystrn(info.php_version, PHP_VERSION, sizeof info.php_version);
    apr_cpystrn(info.version, XP_VERSION, sizeof info.version);
    apr_cpystrn(info.message, reason, sizeof info.message);
    info.timing = timing;
    xp_probe_registry_add(&attachment.segment->probes, &info, xp_clock_wall_us() / 1000000);
    attachment.register_at = now + XP_NS_PER_SECOND;
}

void xp_attachment_begin_request(xp_timing_t timing, const char *reason)
{
    const char *address = xp_probe_getenv(XP_SEGMENT_VARIABLE);

    if (!address || attachment.is_forked) {
        return;
    }
    uint64_t now = xp_clock_coarse();
    follow(address, now);
    if (attachment.segment && refresh_settings()) {
        request_segment = attachment.segment;
        if (now >= attachment.register_at) {
            register_probe(timing, reason, now);
        }
    }
}

void xp_attachment_end_request(void)
{
    request_segment = NULL;
}

/** What a script forks is not the request: it must not write a second copy of its records. */
static void leave_in_child(void)
{
    attachment.is_forked |= request_segment != NULL;
    request_segment = NULL;
}

void xp_attachment_startup(void)
{
    xp_settings_init(&attachment.settings);
    pthread_atfork(NULL, NULL, leave_in_child);
}

void xp_attachment_shutdown(void)
{
    detach();
    if (attachment.has_apr) {
        apr_terminate();
        attachment.has_apr = false;
    }
}
