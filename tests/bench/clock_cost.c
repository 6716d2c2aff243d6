/* SPDX-License-Identifier: Apache-2.0 */
/* Prints the nanoseconds that one clock_gettime takes: the best of several short runs. */
#include <stdio.h>

#include "engine/base/clock.h"

#define RUNS 20
#define CALLS 20000

int main(void)
{
    uint64_t best = UINT64_MAX;

    for (int run = 0; run < RUNS; run++) {
        uint64_t start = xp_clock_now();
        uint64_t end = start;

        for (int call = 0; call < CALLS; call++) {
            end = xp_clock_now();
        }
        best = end - start < best ? end - start : best;
    }
    printf("%f\n", (double)best / CALLS);
    return 0;
}
