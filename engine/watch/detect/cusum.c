/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/cusum.h"

#include <math.h>

/* A little over a fifth, so that five slices reach the threshold in spite of rounding. */
#define MAX_STEP (XP_THRESHOLD / 4.99)

void xp_cusum_add(xp_cusum_t *cusum, double evidence, int64_t start_us)
{
    cusum->slice_sum += evidence;
    if (cusum->since_us == 0 && evidence > 0) {
        cusum->since_us = start_us;
    }
}

xp_slice_result_t xp_cusum_end_slice(xp_cusum_t *cusum, double threshold)
{
    double step = fmax(-MAX_STEP, fmin(MAX_STEP, cusum->slice_sum));

    cusum->slice_sum = 0;
    cusum->sum = fmax(0, cusum->sum + (cusum->is_raised ? -step : step));
    if (cusum->is_raised && cusum->sum >= threshold) {
        *cusum = (xp_cusum_t){0};
        return XP_SLICE_RECOVERED;
    }
    if (cusum->sum >= threshold) {
        cusum->is_raised = true;
        cusum->sum = 0;
    }
    if (cusum->is_raised || cusum->sum > 0) {
        return XP_SLICE_UNDECIDED;
    }
    cusum->since_us = 0;
    return XP_SLICE_NORMAL;
}
