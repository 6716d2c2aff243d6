/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/format.h"

#include <string.h>

__extension__ typedef __int128 wide_t;

typedef struct {
    int64_t step;
    int decimals;
    const char *suffixes[3];
} unit_t;

static xp_figure_t format_ratio(wide_t numerator, int64_t denominator, int decimals,
                                const char *suffix)
{
    wide_t magnitude = (numerator < 0 ? -numerator : numerator) * (decimals ? 100 : 1);
    wide_t digits = (2 * magnitude + denominator) / (2 * (wide_t)denominator);
    bool negative = numerator < 0 && digits > 0;
    char reversed[sizeof(xp_figure_t)];
    size_t count = 0;
    xp_figure_t figure;

    for (; decimals > 0 && digits % 10 == 0; decimals--) {
        digits /= 10;
    }
    for (int place = -decimals; digits > 0 || place <= 0; place++, digits /= 10) {
        reversed[count++] = (char)('0' + digits % 10);
        if (place == -1) {
            reversed[count++] = '.';
        }
    }
    if (negative) {
        reversed[count++] = '-';
    }
    for (size_t i = 0; i < count; i++) {
        figure.text[i] = reversed[count - 1 - i];
    }
    memcpy(figure.text + count, suffix, strlen(suffix) + 1);
    return figure;
}

static const unit_t *unit_of(xp_metric_t metric)
{
    static const unit_t time = {1000, 2, {"us", "ms", "s"}};
    static const unit_t size = {1024, 2, {"", "K", "M"}};
    static const unit_t count = {1000, 0, {"", "K", "M"}};

    switch (metric) {
    case XP_METRIC_WT:
    case XP_METRIC_CPU:
    case XP_METRIC_IO:
        return &time;
    case XP_METRIC_MU:
    case XP_METRIC_PMU:
    case XP_METRIC_MEM_AA:
        return &size;
    default:
        return &count;
    }
}

xp_figure_t xp_format_metric(xp_metric_t metric, int64_t value)
{
    const unit_t *unit = unit_of(metric);
    int64_t divisor = 1;
    int steps = 0;

    for (; steps < 2 && value / (divisor * unit->step) != 0; steps++) {
        divisor *= unit->step;
    }
    return format_ratio(value, divisor, unit->decimals, unit->suffixes[steps]);
}

xp_figure_t xp_format_share(int64_t value, int64_t total)
{
    return format_ratio((wide_t)value * 100, total, 2, "%");
}

xp_figure_t xp_format_exact(int64_t value)
{
    return format_ratio(value, 1, 0, "");
}
