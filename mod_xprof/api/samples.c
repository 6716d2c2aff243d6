/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/monitors.h"

#include <math.h>

#include "engine/monitor/history.h"

/** Four significant digits: finer than the histogram, and short on the wire. */
static json_t *rounded(double value)
{
    if (!(value > 1e-6 && value < 1e15)) {
        return json_integer(0);
    }
    double scale = pow(10, 3 - floor(log10(value)));
    return scale > 1 ? json_real(round(value * scale) / scale) : json_integer(llround(value));
}

static json_t *describe_bins(const xp_sample_t *sample)
{
    json_t *bins = json_array();

    for (int bin = 0; bin < XP_SAMPLE_BINS; bin++) {
        double end = xp_sample_bin_end_us(bin);

        if (bin == XP_SAMPLE_BINS - 1) {
            end = fmax(end, sample->stats_us[XP_STAT_MAX]);
        }
        if (sample->bins[bin] > 0) {
            json_array_append_new(bins,
                                  json_pack("[oI]", rounded(end), (json_int_t)sample->bins[bin]));
        }
    }
    return bins;
}

static void add_latency(json_t *second, xp_sample_t sample, const xp_query_t *query, bool has_bins)
{
    static const struct {
        const char *key;
        xp_stat_t stat;
    } keys[] = {
        {"min", XP_STAT_MIN}, {"mean", XP_STAT_MEAN},         {"median", XP_STAT_P50},
        {"max", XP_STAT_MAX}, {"stddev", XP_STAT_STDDEV},     {"p25", XP_STAT_P25},
        {"p50", XP_STAT_P50}, {"p75", XP_STAT_P75},           {"p90", XP_STAT_P90},
        {"p99", XP_STAT_P99}, {"p9999999", XP_STAT_P9999999},
    };
    json_int_t total = (json_int_t)sample.count + sample.unmatched;

    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        json_object_set_new(second, keys[i].key, rounded(sample.stats_us[keys[i].stat]));
    }
    /* An idle second is all zeros, and holds no histogram. */
    json_object_set_new(second, "memsize", json_integer(total ? sizeof(xp_histogram_t) : 0));
    json_object_set_new(second, "count", json_integer(sample.count));
    if (query->has_retmatch) {
        json_object_set_new(second, "total_count", json_integer(total));
        json_object_set_new(second, "match_rate",
                            rounded(total ? 100.0 * sample.count / (double)total : 0));
    }
    if (has_bins) {
        json_object_set_new(second, "buckets", describe_bins(&sample));
    }
}

static void add_grid(json_t *second, const xp_grid_graph_t *grid, size_t index)
{
    char label[XP_LABEL_SIZE];

    for (int row = 0; row < XP_GRID_OTHER; row++) {
        if (xp_grid_label(label, &grid->rows, row)) {
            json_object_set_new(second, label, json_integer(grid->history[index][row]));
        }
    }
    json_object_set_new(second, "other", json_integer(grid->history[index][XP_GRID_OTHER]));
}

int xp_api_monitor_data(xp_api_request_t *request)
{
    bool has_bins = xp_api_flag(request, "buckets");
    int64_t last_time = 0;
    xp_monitor_t monitor;
    xp_mfa_t mfa;

    if (!xp_api_require_mfa(&mfa, request) ||
        !xp_api_integer(&last_time, request, "last_ts", INT64_MIN, INT64_MAX)) {
        return OK;
    }
    if (!xp_monitor_find(&monitor, xp_api_monitors(request), &mfa)) {
        return xp_reply_empty(request, HTTP_NOT_FOUND);
    }
    xp_history_range_t range = xp_history_since(xp_api_monitors(request), &monitor, last_time);
    json_t *seconds = json_array();
    for (int nth = 0; nth < range.count; nth++) {
        json_t *second = json_pack("{sI}", "time", (json_int_t)range.first_time + nth);
        size_t index = xp_history_index(&range, nth);

        if (monitor.query.graph_type == XP_GRAPH_GRID) {
            add_grid(second, &monitor.slot->grid, index);
        } else {
            add_latency(second, monitor.slot->latency.history[index], &monitor.query, has_bins);
        }
        /* XProf's clients draw every field of a grid as a row. They do not ask for buckets. */
        if (xp_api_monitors(request)->was_paused[index] &&
            (has_bins || monitor.query.graph_type != XP_GRAPH_GRID)) {
            json_object_set_new(second, "paused", json_true());
        }
        json_array_append_new(seconds, second);
    }
    return xp_reply_json(request, HTTP_OK, seconds);
}
