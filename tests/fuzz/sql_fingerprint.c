/* SPDX-License-Identifier: Apache-2.0 */
/* A statement's fingerprint, in every dialect. */
#include "tests/fuzz/fuzz.h"

#include "engine/sql/fingerprint.h"
#include "engine/sql/mode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char fingerprint[XP_SQL_FINGERPRINT_SIZE];

    for (xp_sql_dialect_t dialect = 1; dialect <= XP_SQL_ALL_RULES; dialect++) {
        size_t length = xp_sql_fingerprint(fingerprint, dialect, (const char *)data, size);

        XP_FUZZ_CHECK(length <= size && length < sizeof fingerprint && fingerprint[length] == '\0');
        xp_sql_leaves_ansi_quotes(dialect, (const char *)data, size);
    }
    return 0;
}
