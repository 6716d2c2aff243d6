/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/probe_problems.h"

#include <apr_strings.h>

#include "mod_xprof/api/request.h"

/* On a busy machine, a new worker's first request may run before the worker has attached. */
#define MIN_UNREPORTED_WITH_A_PROBE 3

#define MAX_NAMED_SITES 3

static bool is_recent(uint32_t monotonic_seconds)
{
    return monotonic_seconds != 0 &&
           xp_clock_now() / XP_NS_PER_SECOND - monotonic_seconds < XP_UNREPORTED_MEMORY_SECONDS;
}

/** @return the message of a probe that lately said that it records nothing, or NULL */
static const char *why_a_probe_is_off(bool *has_probe, const xp_segment_t *segment,
                                      apr_pool_t *pool)
{
    const char *message = NULL;

    *has_probe = false;
    for (int i = 0; i < XP_PROBE_REGISTRY_SIZE; i++) {
        xp_probe_info_t info;
        int64_t last_seen;

        if (!xp_probe_registry_read(&info, &last_seen, &segment->probes, i)) {
            continue;
        }
        if (!info.is_off) {
            *has_probe = true;
        } else if (last_seen > apr_time_sec(apr_time_now()) - XP_UNREPORTED_MEMORY_SECONDS) {
            message = apr_pstrdup(pool, info.message);
        }
    }
    return message;
}

static const char *likely_cause(const xp_segment_t *segment, bool is_proxied, apr_pool_t *pool)
{
    if (is_proxied && is_recent(segment->refused.seen)) {
        return apr_psprintf(pool,
                            "User %u was refused the shared memory. Add it to httpd's group, and "
                            "restart PHP-FPM.",
                            (unsigned)segment->refused.user);
    }
    if (is_proxied && !xp_segment_has_collector(segment)) {
        return "New PHP workers cannot attach while the collector is not running.";
    }
    return apr_pstrcat(pool,
                       "Most likely that PHP has not loaded this release's probe: add "
                       "extension=xprof.so to its php.ini, and restart it.",
                       is_proxied ? " If it has, PHP's log has the cause. PHP must run on this "
                                    "machine, and in a container it needs XProfStateDir mounted."
                                  : "",
                       NULL);
}

/** @return the sites and handlers with that many unreported requests in a row, or NULL */
static const char *list_unreported(bool *is_proxied, const xp_segment_t *segment, uint32_t least,
                                   apr_pool_t *pool)
{
    const char *list = NULL;
    int sites = 0;

    *is_proxied = false;
    for (int i = 0; i < XP_UNREPORTED_SIZE; i++) {
        const xp_unreported_entry_t *entry = &segment->unreported.entries[i];

        if (xp_unreported_count(entry) < least) {
            continue;
        }
        const char *site = apr_pstrndup(pool, entry->site, sizeof entry->site);
        const char *handler = apr_pstrndup(pool, entry->handler, sizeof entry->handler);

        *is_proxied |= strncmp(handler, "proxy", strlen("proxy")) == 0;
        if (++sites <= MAX_NAMED_SITES) {
            list = apr_psprintf(pool, "%s%s%s (%s)", list ? list : "", list ? ", " : "", site,
                                handler);
        }
    }
    return sites > MAX_NAMED_SITES ? apr_pstrcat(pool, list, " and other sites", NULL) : list;
}

void xp_api_add_probe_problems(json_t *problems, const xp_segment_t *segment, apr_pool_t *pool)
{
    bool has_probe;
    bool is_proxied;
    const char *why_off = why_a_probe_is_off(&has_probe, segment, pool);
    const char *sites =
        list_unreported(&is_proxied, segment, has_probe ? MIN_UNREPORTED_WITH_A_PROBE : 1, pool);
    const char *message = NULL;

    if (is_recent(segment->foreign_probe_seen)) {
        message = "A PHP probe of another version than the module's is serving requests, and "
                  "records nothing. Install matching versions, and restart httpd and PHP-FPM.";
    } else if (sites) {
        message = apr_psprintf(pool,
                               "No probe reports on the PHP requests to %s, so their traces lack "
                               "PHP's functions, queries and errors. %s",
                               sites, why_off ? why_off : likely_cause(segment, is_proxied, pool));
    }
    if (message) {
        json_array_append_new(problems, xp_json_text(message));
    }
}
