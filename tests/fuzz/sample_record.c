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
    xp_assembly_t *assembly = xp_assembly_create(&session, NULL, &libraries, xp_fuzz_pool());
    void *record = calloc(1, size ? size : 1);
    size_t nodes;

    memcpy(record, data, size);
    xp_assembly_add(assembly, record, size);
    xp_assembly_add(assembly, record, size);

    uint64_t samples = xp_profile_total(xp_assembly_profile(assembly)).samples;

    xp_profile_nodes(&nodes, xp_assembly_profile(assembly));
    XP_FUZZ_CHECK(nodes <= 1 + session.options.bufsize);
    XP_FUZZ_CHECK(samples == 0 || (size >= sizeof(xp_record_head_t) &&
                                   samples == 2 * ((const xp_record_head_t *)record)->samples));
    free(record);
    return 0;
}
