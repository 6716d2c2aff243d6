/* SPDX-License-Identifier: Apache-2.0 */
/* Pushes, drains and scribbles in any order. Afterwards the ring must work again. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/shm/ring.h"

#define REGION_SIZE 2048

/* A record is one byte, as many times as that byte says. */
static void check_record(void *context, const void *record, size_t length)
{
    const uint8_t *bytes = record;

    (void)context;
    for (size_t i = 0; i < length; i++) {
        XP_FUZZ_CHECK(bytes[i] == length);
    }
}

static bool push(const xp_ring_t *ring, uint8_t length)
{
    uint8_t record[UINT8_MAX];

    memset(record, length, length);
    return xp_ring_push(ring, record, length / 2, record, length - length / 2U);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *region = memset(aligned_alloc(64, REGION_SIZE), 0, REGION_SIZE);
    xp_ring_t ring = xp_ring_at(region, REGION_SIZE);
    uint8_t buffer[UINT8_MAX];
    xp_ring_reader_t reader = {.buffer = buffer, .buffer_size = sizeof buffer};
    uint64_t now_ns = 1;

    for (; size >= 3; data += 3, size -= 3) {
        if (data[0] % 4 == 0) {
            now_ns += data[1] * (XP_RING_PATIENCE_NS / 100);
            xp_ring_drain(&ring, &reader, now_ns, check_record, NULL);
        } else if (data[0] % 4 == 1) {
            region[(data[0] / 4 * 256 + data[1]) % REGION_SIZE] = data[2];
        } else {
            push(&ring, data[1]);
        }
    }
    for (int i = 0; i < 4; i++) {
        now_ns += XP_RING_PATIENCE_NS;
        xp_ring_drain(&ring, &reader, now_ns, check_record, NULL);
    }
    XP_FUZZ_CHECK(push(&ring, 100));
    XP_FUZZ_CHECK(xp_ring_drain(&ring, &reader, now_ns, check_record, NULL) == 1);
    free(region);
    return 0;
}
