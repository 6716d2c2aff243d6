/* SPDX-License-Identifier: Apache-2.0 */
/* Any archive that opens can be written in every format, and survives being stored again. */
#include <jansson.h>

#include "engine/profile/archive.h"
#include "engine/profile/output.h"
#include "tests/fuzz/fuzz.h"

static void write_as(xp_output_t output, const xp_profile_t *profile, size_t variant)
{
    static const xp_output_page_t page = {"script", "style", "policy"};
    xp_output_options_t options = {
        .output = output,
        .depth = variant % 3,
        .reverse = variant & 4,
        .simple = variant & 8,
    };
    xp_buffer_t *out = xp_buffer_create(xp_fuzz_pool());

    out->limit = 1 << 16;
    if (xp_output_write(out, profile, &options, &page, xp_fuzz_pool()) == APR_SUCCESS &&
        output == XP_OUTPUT_JSON) {
        json_t *parsed = json_loadb(out->data, out->length, JSON_DECODE_INT_AS_REAL, NULL);

        XP_FUZZ_CHECK(parsed != NULL);
        json_decref(parsed);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    apr_pool_t *pool = xp_fuzz_pool();
    xp_profile_t *profile;
    xp_profile_t *again;

    if (xp_profile_decode(&profile, data, size, pool) != APR_SUCCESS) {
        return 0;
    }
    for (xp_output_t output = 0; output < XP_OUTPUT_COUNT; output++) {
        write_as(output, profile, size);
    }
    xp_buffer_t *packed = xp_buffer_create(pool);
    xp_profile_pack(packed, profile, pool);
    XP_FUZZ_CHECK(xp_profile_unpack(&again, packed->data, packed->length, pool) == APR_SUCCESS);
    XP_FUZZ_CHECK(xp_profile_total(again).value == xp_profile_total(profile).value);
    return 0;
}
