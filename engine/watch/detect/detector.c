/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/detector.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"
#include "engine/watch/detect/errors.h"
#include "engine/watch/table.h"

#define FORGOTTEN_AFTER_US (40 * XP_DAY)

/* In a table that is nearly full, a series makes room much sooner. */
#define CROWDED (XP_MAX_SERIES * 9 / 10)
#define CROWDED_KNOWN_US (2 * XP_DAY)
#define CROWDED_UNKNOWN_US (10 * XP_MINUTE)

/* A longer time between two looks means that httpd was down, or that the clock jumped. */
#define MAX_BLIND_US XP_MINUTE

enum {
    CLOCK_LIST = 1,
    SERIES_LIST,
    ERROR_LIST,
};

struct xp_detector_t {
    xp_table_t series;
    xp_errors_t *errors;
    int64_t looked_us;
};

static void release(void *entry)
{
    xp_series_t *series = entry;

    free(series->vhost);
    free(series->endpoint);
}

xp_detector_t *xp_detector_create(apr_pool_t *pool)
{
    xp_detector_t *detector = apr_pcalloc(pool, sizeof *detector);

    xp_table_init(&detector->series, sizeof(xp_series_t), XP_MAX_SERIES, release, pool);
    detector->errors = xp_errors_create(pool);
    return detector;
}

/*
 * Only PHP's answers start a series. Files are traced only when they are slow or fail, and a
 * scanner's misses would fill the table.
 */
static xp_series_t *series_of(xp_detector_t *detector, const xp_summary_t *summary,
                              const char *endpoint)
{
    uint64_t key = xp_hash_text(endpoint, xp_hash_text(summary->vhost, (uint64_t)summary->origin));
    xp_series_t *series = xp_table_find(&detector->series, key);

    if (series == NULL && summary->has_php && summary->status / 100 != 4) {
        series = xp_table_add(&detector->series, key);
    }
    if (series != NULL && series->endpoint == NULL) {
        series->vhost = series->vhost != NULL ? series->vhost : strdup(summary->vhost);
        series->endpoint = series->vhost != NULL ? strdup(endpoint) : NULL;
        series->origin = summary->origin;
    }
    return series != NULL && series->endpoint != NULL ? series : NULL;
}

void xp_detector_add(xp_detector_t *detector, const xp_digest_t *digest, int64_t now_us)
{
    const xp_summary_t *summary = &digest->summary;
    int64_t end_us = xp_least(summary->start_us + summary->duration_us, now_us);
    bool has_failed = xp_summary_failed(summary);

    /* A failure counts without PHP too: that is how a PHP-FPM that is down shows. */
    if (!summary->has_php && !has_failed) {
        return;
    }
    xp_series_t *site = series_of(detector, summary, "");
    xp_series_t *own =
        summary->endpoint[0] != '\0' ? series_of(detector, summary, summary->endpoint) : NULL;

    if (own != NULL) {
        xp_series_add(own, summary, !has_failed && !summary->stream && summary->status < 400,
                      end_us);
    }
    if (site != NULL) {
        /* A page that always fails would otherwise raise the site's rate whenever it is visited. */
        if (own == NULL || own->usual.failures <= own->usual.requests / 2) {
            xp_series_add(site, summary, false, end_us);
        }
        xp_errors_add(detector->errors, digest, site, end_us);
    }
}

static bool is_forgotten(const xp_detector_t *detector, const xp_series_t *series, int64_t now_us)
{
    int64_t kept_us = xp_table_count(&detector->series) < CROWDED ? FORGOTTEN_AFTER_US
                      : xp_series_is_known(series) || series->origin == XP_ORIGIN_JOB
                          ? CROWDED_KNOWN_US
                          : CROWDED_UNKNOWN_US;

    return now_us - series->last_us > kept_us + 2 * series->schedule.period_us;
}

apr_array_header_t *xp_detector_signals(xp_detector_t *detector, int64_t now_us, apr_pool_t *pool)
{
    apr_array_header_t *signals = apr_array_make(pool, 4, sizeof(xp_signal_t));
    int64_t blind_us = detector->looked_us > 0 ? now_us - detector->looked_us : 0;

    for (int i = xp_table_count(&detector->series) - 1; i >= 0; i--) {
        xp_series_t *series = xp_table_at(&detector->series, i);
        xp_schedule_t *schedule = &series->schedule;

        /* A job may have run unseen, so take it that it did. */
        if (blind_us > MAX_BLIND_US && schedule->period_us > 0 &&
            !xp_schedule_is_missed(schedule, detector->looked_us)) {
            schedule->unseen_us = now_us - (now_us - schedule->last_start_us) % schedule->period_us;
        }
        xp_series_advance(series, now_us);
        xp_series_signals(signals, series, now_us);
        if (is_forgotten(detector, series, now_us)) {
            xp_table_remove(&detector->series, i);
        }
    }
    xp_errors_signals(signals, detector->errors, now_us);
    detector->looked_us = now_us;
    return signals;
}

int xp_detector_series_count(const xp_detector_t *detector)
{
    return xp_table_count(&detector->series);
}

void xp_detector_encode(xp_buffer_t *out, const xp_detector_t *detector)
{
    xp_encoder_t encoder = xp_encoder_open(out, NULL);

    xp_encoder_next_list(&encoder, CLOCK_LIST, 1);
    xp_buffer_varint(out, (uint64_t)detector->looked_us);
    xp_encoder_next_list(&encoder, SERIES_LIST, (size_t)xp_table_count(&detector->series));
    for (int i = 0; i < xp_table_count(&detector->series); i++) {
        const xp_series_t *series = xp_table_at(&detector->series, i);

        xp_buffer_varint(out, series->key);
        xp_series_put(&encoder, series);
    }
    xp_errors_put(&encoder, ERROR_LIST, detector->errors);
    xp_encoder_close(&encoder);
}

static void get_series(xp_detector_t *detector, xp_decoder_t *decoder, size_t count)
{
    for (size_t i = 0; i < count && !decoder->wire.damaged; i++) {
        xp_series_t *series =
            xp_table_add(&detector->series, xp_wire_number(&decoder->wire, UINT64_MAX));

        if (series == NULL) {
            return;
        }
        xp_series_get(series, decoder);
    }
}

bool xp_detector_decode(xp_detector_t *detector, xp_wire_t wire)
{
    xp_decoder_t decoder = xp_decoder_open(wire, NULL);
    uint64_t list;
    size_t count;

    while ((list = xp_decoder_next_list(&count, &decoder)) != 0) {
        if (list == CLOCK_LIST) {
            detector->looked_us = (int64_t)xp_wire_number(&decoder.wire, XP_TRACE_MAX_START_US);
        } else if (list == SERIES_LIST) {
            get_series(detector, &decoder, count);
        } else if (list == ERROR_LIST) {
            xp_errors_get(detector->errors, &decoder, count);
        }
    }
    return xp_decoder_close(&decoder);
}
