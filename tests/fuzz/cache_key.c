/* SPDX-License-Identifier: Apache-2.0 */
/* The keys that a script asks a cache for. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/redact/redact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const xp_redact_rules_t *rules;
    static xp_secrets_t secrets;
    char pattern[512];
    xp_text_t text;

    rules = rules ? rules : xp_redact_rules_create(NULL);
    xp_secrets_init(&secrets, rules);
    xp_secrets_add(&secrets, "opensesame", strlen("opensesame"));
    xp_text_init(&text, pattern, sizeof pattern);
    xp_redact_key(&text, &secrets, (const char *)data, size);
    XP_FUZZ_CHECK(!strpbrk(pattern, "0123456789@ ") && !strstr(pattern, "opensesame"));
    XP_FUZZ_CHECK(xp_ascii_length(pattern, text.length) == text.length);
    return 0;
}
