/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Redacting a key costs more than all else in a call to a cache. No pattern has a digit, so keys
 * that differ only in their numbers share one, and a worker remembers the latest patterns.
 */
#include "engine/php/tracing/key_patterns.h"

#include "engine/base/ascii.h"
#include "engine/base/hash.h"
#include "engine/base/hot.h"
#include "engine/php/tracing/run.h"

#define PATTERN_SIZE 116
#define REMEMBERED 128

typedef struct {
    uint64_t hash; /* of the key without its numbers */
    uint32_t length;
    char text[PATTERN_SIZE];
} pattern_t;

static pattern_t patterns[REMEMBERED];

static uint64_t hash_without_numbers(const char *key, size_t length)
{
    char rest[PATTERN_SIZE];
    size_t kept = 0;

    for (size_t i = 0; i < length; i++) {
        if (!xp_is_digit(key[i])) {
            rest[kept++] = key[i];
        } else if (kept == 0 || rest[kept - 1] != '0') {
            rest[kept++] = '0';
        }
    }
    return xp_hash_bytes(rest, kept, xp_probe_settings_hash());
}

static void make(pattern_t *pattern, const xp_secrets_t *secrets, const char *key, size_t length)
{
    xp_text_t text;

    xp_text_init(&text, pattern->text, sizeof pattern->text);
    xp_redact_key(&text, secrets, key, length);
    pattern->length = (uint32_t)text.length;
}

XP_HOT void xp_key_pattern_write(const char *key, size_t length)
{
    const xp_secrets_t *secrets = xp_php_secrets();
    pattern_t own;
    pattern_t *pattern = &own;

    if (length > PATTERN_SIZE || !secrets->rules || xp_secrets_occur_in(secrets, key, length)) {
        make(pattern, secrets, key, length);
    } else {
        uint64_t hash = hash_without_numbers(key, length);

        pattern = &patterns[hash % REMEMBERED];
        if (pattern->hash != hash) {
            make(pattern, secrets, key, length);
            pattern->hash = hash;
        }
    }
    xp_journal_bytes(&xp_run.journal, pattern->text, pattern->length, PATTERN_SIZE);
}
