/* SPDX-License-Identifier: Apache-2.0 */
/* A framework's route: a regular expression, then a newline and a request's path. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/protocol/route.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = memchr(data, '\n', size);
    size_t length = newline ? (size_t)(newline - data) : size;
    char buffer[200];
    xp_text_t route;

    xp_text_init(&route, buffer, sizeof buffer);
    xp_route_from_regex(&route, (const char *)data, length);
    XP_FUZZ_CHECK(strlen(buffer) == route.length);

    const char *pattern = xp_fuzz_string((const uint8_t *)buffer, route.length);

    XP_FUZZ_CHECK(strchr(pattern, '?') || xp_route_fits(pattern, pattern));
    if (newline) {
        xp_route_fits(pattern, xp_fuzz_string(newline + 1, size - length - 1));
    }
    return 0;
}
