/* SPDX-License-Identifier: Apache-2.0 */
/* Uploaded files, JSON or serialized, and every query on what they hold. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/callgraph/query/drawing.h"
#include "engine/callgraph/query/export.h"
#include "engine/callgraph/name.h"
#include "engine/callgraph/query/paths.h"
#include "engine/callgraph/import/reader.h"

/** @return NULL if it is refused */
static apr_array_header_t *read_file(xp_bytes_t bytes, apr_pool_t *pool)
{
    xp_batch_t *batch = xp_batch_make(pool);
    xp_read_options_t options = {.labels = "", .now = 1};
    xp_refusal_t refusal;
    apr_array_header_t *items;

    if (!xp_xhprof_reader_read(&refusal, xp_xhprof_reader_make(batch, &options, pool), "a",
                               bytes)) {
        XP_FUZZ_CHECK(xp_name_is_clean(refusal.message, strlen(refusal.message)));
        return NULL;
    }
    XP_FUZZ_CHECK(xp_batch_parse(&items, xp_batch_bytes(batch), pool) == APR_SUCCESS);
    XP_FUZZ_CHECK(items->nelts > 0 && items->nelts == xp_batch_count(batch));
    return items;
}

static void query(const xp_graph_t *graph, apr_pool_t *pool)
{
    uint32_t root = xp_graph_find(graph, XP_GRAPH_ROOT);
    xp_buffer_t *out = xp_buffer_create(pool);
    xp_analysis_t analysis;
    xp_drawing_t drawing;
    const xp_path_t **top;
    xp_cost_t cost;

    XP_FUZZ_CHECK(root != XP_NO_SYMBOL);
    xp_analysis_init(&analysis, graph, pool);
    XP_FUZZ_CHECK(analysis.total.of[XP_METRIC_AS] >= 1);
    XP_FUZZ_CHECK(xp_paths_find(&top, &analysis, root, XP_METRIC_WT, 3, pool) >= 1);
    xp_path_cost(&cost, top[0], &analysis);
    XP_FUZZ_CHECK(xp_drawing_make(&drawing, &analysis, root, XP_METRIC_WT, 4, UINT64_MAX, pool) ==
                  0);
    XP_FUZZ_CHECK((size_t)drawing.links->nelts + 1 >= drawing.node_count);
    xp_drawing_write_dot(out, &drawing);

    out->length = 0;
    xp_graph_write_json(out, graph);
    XP_FUZZ_CHECK(read_file((xp_bytes_t){out->data, out->length}, pool) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    apr_pool_t *pool = xp_fuzz_pool();
    const apr_array_header_t *items = read_file((xp_bytes_t){data, size}, pool);

    if (!items) {
        return 0;
    }
    /* Packing what was unpacked gives the same bytes. */
    const xp_packed_t *packed = &APR_ARRAY_IDX(items, 0, xp_batch_item_t).packed;
    xp_sum_t *sum = xp_sum_make(pool);
    xp_packed_t again;
    XP_FUZZ_CHECK(xp_sum_add(sum, packed) == APR_SUCCESS);
    XP_FUZZ_CHECK(xp_pack(&again, xp_packer_make(pool), xp_sum_graph(sum)) == APR_SUCCESS);
    XP_FUZZ_CHECK(memcmp(&again.key, &packed->key, sizeof again.key) == 0);
    XP_FUZZ_CHECK(again.values.length == packed->values.length &&
                  memcmp(again.values.data, packed->values.data, again.values.length) == 0);

    for (int i = 1; i < items->nelts; i++) {
        XP_FUZZ_CHECK(xp_sum_add(sum, &APR_ARRAY_IDX(items, i, xp_batch_item_t).packed) == 0);
    }
    query(xp_sum_graph(sum), pool);
    return 0;
}
