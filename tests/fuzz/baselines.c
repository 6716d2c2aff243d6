/* SPDX-License-Identifier: Apache-2.0 */

/* The input is what a detector has learned. The detector then goes on, and saves that again. */

#include "engine/watch/detect/detector.h"
#include "tests/fuzz/fuzz.h"

#define START_US (INT64_C(1767225600) * XP_SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    apr_pool_t *pool = xp_fuzz_pool();
    xp_detector_t *detector = xp_detector_create(pool);
    xp_buffer_t *again = xp_buffer_create(pool);

    (void)xp_detector_decode(detector, xp_wire_open(data, size));
    for (int64_t now_us = START_US; now_us < START_US + 2 * XP_MINUTE; now_us += 10 * XP_SECOND) {
        xp_digest_t digest = {.summary = {.start_us = now_us - XP_SECOND,
                                          .duration_us = XP_SECOND,
                                          .status = 200,
                                          .has_php = true,
                                          .vhost = "shop",
                                          .endpoint = "GET /"}};

        xp_detector_add(detector, &digest, now_us);
        (void)xp_detector_signals(detector, now_us, pool);
    }
    xp_detector_encode(again, detector);
    XP_FUZZ_CHECK(
        xp_detector_decode(xp_detector_create(pool), xp_wire_open(again->data, again->length)));
    return 0;
}
