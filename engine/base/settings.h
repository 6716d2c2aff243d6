/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_SETTINGS_H
#define XP_BASE_SETTINGS_H

#include <stdint.h>

#include "engine/base/clock.h"

/** Shares of requests are in parts per million. */
#define XP_SHARE_ALL 1000000U

#define XP_MIN_SAMPLE_INTERVAL_NS XP_NS_PER_MS
#define XP_MAX_SAMPLE_INTERVAL_NS XP_NS_PER_SECOND

enum {
    XP_MAX_REDACT_PATTERNS = 32, /* of XProfRedact, and of XProfKeep */
    XP_PATTERN_SIZE = 256,
    XP_MAX_LABELS = 16,
    XP_MAX_PROPAGATE_HOSTS = 32,
};

typedef struct {
    char key[64];
    char value[192];
} xp_label_setting_t;

/** Tells the probe a virtual host's own labels, for its call graphs, as a query string. */
#define XP_LABELS_VARIABLE "XPROF_LABELS"

/** The server-wide directives. Free of pointers, because the segment carries it to the probe. */
typedef struct {
    char state_dir[512]; /* Absolute. */
    char host[256];      /* This machine's name, or the label `host`. */
    uint64_t slow_ns;
    uint64_t sample_interval_ns;
    uint64_t retention_bytes;
    uint64_t retention_seconds;
    uint32_t is_tracing_off; /* XProfTrace Off outside every section, which commands obey. */
    uint32_t call_graph_share;
    uint32_t mask_all_sql;
    uint32_t redact_count;
    uint32_t keep_count;
    uint32_t label_count;
    uint32_t propagate_count;
    char redact[XP_MAX_REDACT_PATTERNS][XP_PATTERN_SIZE]; /* PCRE2, for names; any case */
    char keep[XP_MAX_REDACT_PATTERNS][XP_PATTERN_SIZE];
    xp_label_setting_t labels[XP_MAX_LABELS];
    char propagate[XP_MAX_PROPAGATE_HOSTS][128]; /* patterns for xp_url_has_host() */
} xp_settings_t;

void xp_settings_init(xp_settings_t *settings);

#endif
