/* SPDX-License-Identifier: Apache-2.0 */

/* The input is a time, then a NUL and a zone file. */

#include <string.h>

#include "engine/time/human_time.h"
#include "tests/fuzz/fuzz.h"

#define NOW_US INT64_C(1774958400000000)
#define TEN_THOUSAND_YEARS_US INT64_C(330000000000000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = xp_fuzz_string(data, size);
    size_t used = strlen(text) < size ? strlen(text) + 1 : size;
    const xp_zone_t *zone = xp_zone_decode(data + used, size - used, xp_fuzz_pool());
    xp_problem_t problem;
    int64_t time_us;

    if (zone == NULL) {
        XP_FUZZ_CHECK(xp_zone_load(&zone, &problem, "-03:30", xp_fuzz_pool()));
    }
    if (xp_human_time_parse(&time_us, &problem, text, NOW_US, zone)) {
        /* Thirteen digits of milliseconds, or any four-digit year. */
        XP_FUZZ_CHECK(llabs(time_us) < TEN_THOUSAND_YEARS_US);
    } else {
        XP_FUZZ_CHECK(problem.column >= 1 && problem.column <= strlen(text) + 1);
    }
    return 0;
}
