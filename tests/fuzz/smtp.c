/* SPDX-License-Identifier: Apache-2.0 */
/* What a script and a mail server send each other. */
#include "tests/fuzz/fuzz.h"

#include "engine/protocol/smtp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    xp_smtp_t at_once = {0};
    xp_smtp_t bytewise = {0};

    XP_FUZZ_CHECK(!xp_smtp_is_greeting(bytes, size) || !xp_smtp_is_hello(bytes, size));
    xp_smtp_read(&at_once, bytes, size);
    for (size_t i = 0; i < size; i++) {
        xp_smtp_read(&bytewise, bytes + i, 1);
    }
    XP_FUZZ_CHECK(at_once.code == bytewise.code && at_once.code <= 999);
    XP_FUZZ_CHECK(at_once.is_in_body == bytewise.is_in_body);
    XP_FUZZ_CHECK(!xp_smtp_write(&at_once, bytes, size) || !at_once.is_in_body);
    return 0;
}
