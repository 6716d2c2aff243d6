/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/settings.h"

#include <string.h>
#include <unistd.h>

#include <apr_strings.h>

void xp_settings_init(xp_settings_t *settings)
{
    memset(settings, 0, sizeof *settings);
    apr_cpystrn(settings->state_dir, XP_DEFAULT_STATE_DIR, sizeof settings->state_dir);
    if (gethostname(settings->host, sizeof settings->host - 1) != 0) {
        apr_cpystrn(settings->host, "localhost", sizeof settings->host);
    }
    settings->slow_ns = XP_NS_PER_SECOND;
    settings->sample_interval_ns = 5 * XP_NS_PER_MS;
    settings->retention_bytes = UINT64_C(1) << 30;
    /* A day more than a week, so that today can be compared with the same day last week. */
    settings->retention_seconds = UINT64_C(8) * 24 * 3600;
}
