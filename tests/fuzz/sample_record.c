/* SPDX-License-Identifier: Apache-2.0 */
/* The input is a sample, as a worker may have left it in the ring. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/sampler/session_builder.h"
#include "engine/sampler/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static xp_library_table_t libraries;
    const xp_session_t session = {.number = 1, .options = {.bufsize = 50, .threads = 1}};
    xp_session_builder_t *builder =
        xp_session_builder_create(&session, NULL, &libraries, xp_fuzz_pool());
    void *record = calloc(1, size ? size : 1);
    size_t nodes;

    memcpy(record, data, size);
    xp_session_builder_add(builder, record, size);
    xp_session_builder_add(builder, record, size);

    uint64_t samples = xp_profile_total(xp_session_builder_profile(builder)).samples;

    xp_profile_nodes(&nodes, xp_session_builder_profile(builder));
    XP_FUZZ_CHECK(nodes <= 1 + session.options.bufsize);
    XP_FUZZ_CHECK(samples == 0 || (size >= sizeof(xp_record_head_t) &&
                                   samples == 2 * ((const xp_record_head_t *)record)->samples));
    free(record);
    return 0;
}
