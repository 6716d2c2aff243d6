/* SPDX-License-Identifier: Apache-2.0 */
#include <string.h>

#include "engine/protocol/traceparent.h"
#include "engine/protocol/url.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = xp_fuzz_string(data, size);
    xp_traceparent_t parent;

    if (xp_traceparent_read(&parent, text)) {
        XP_FUZZ_CHECK(strspn(parent.trace_id, "0123456789abcdef") == 32);
        XP_FUZZ_CHECK(strncmp(text + 36, parent.parent_id, 16) == 0);
    }
    XP_FUZZ_CHECK(!xp_tracestate_is_valid(text) || strpbrk(text, "\r\n") == NULL);
    XP_FUZZ_CHECK(!xp_url_has_host(text, "*.shop:80") || strcasestr(text, ".shop") != NULL);
    return 0;
}
