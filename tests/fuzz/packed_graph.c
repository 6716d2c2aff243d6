/* SPDX-License-Identifier: Apache-2.0 */
/* What the collector is sent and the store holds, which the site's code can forge. */
#include "tests/fuzz/fuzz.h"

#include "engine/callgraph/batch.h"
#include "engine/callgraph/query/drawing.h"
#include "engine/callgraph/query/paths.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    apr_pool_t *pool = xp_fuzz_pool();
    xp_sum_t *sum = xp_sum_make(pool);
    apr_array_header_t *items;
    xp_analysis_t analysis;
    xp_drawing_t drawing;
    const xp_path_t **top;

    (void)xp_batch_parse(&items, (xp_bytes_t){data, size}, pool);

    /* A batch checks its shapes by their hashes, so they are also tried bare. */
    size_t split = size > 0 && data[0] < size ? data[0] : 0;
    xp_packed_t packed = {.shape = {data + (size > 0), split},
                          .values = {data + (size > 0) + split, size - (size > 0) - split}};
    if (xp_sum_add(sum, &packed) != APR_SUCCESS || xp_sum_graph(sum)->symbol_count == 0) {
        return 0;
    }
    XP_FUZZ_CHECK(xp_sum_add(sum, &packed) == APR_SUCCESS);
    xp_analysis_init(&analysis, xp_sum_graph(sum), pool);
    XP_FUZZ_CHECK(xp_paths_find(&top, &analysis, 0, XP_METRIC_WT, 3, pool) >= 1);
    XP_FUZZ_CHECK(xp_drawing_make(&drawing, &analysis, 0, XP_METRIC_WT, 3, UINT64_MAX, pool) == 0);
    xp_drawing_write_dot(xp_buffer_create(pool), &drawing);
    return 0;
}
