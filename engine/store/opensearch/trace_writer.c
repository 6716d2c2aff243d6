/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/traces.h"

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/store/opensearch/bulk.h"
#include "engine/store/opensearch/outbox.h"
#include "engine/store/opensearch/shipper.h"

#define MAX_BULK_BYTES ((size_t)8 << 20)

/* A full outbox drops whole files, so one file holds only a part of its bound. */
#define BULK_FILES_PER_BUDGET 4

typedef struct {
    const xp_cluster_address_t *address;
    const char *outbox;
    xp_shipper_t *shipper;
    xp_store_losses_t *losses;
    xp_zstd_t *zstd;
    xp_buffer_t *bulk;
    uint64_t max_bulk_bytes;
    uint64_t records;
    apr_status_t disk_status;
    char problem[600];
} writer_t;

static apr_status_t send_traces(uint64_t *refused, xp_cluster_t *cluster,
                                const apr_array_header_t *records, apr_pool_t *pool)
{
    return xp_bulk_send(refused, cluster, records, false, pool);
}

xp_store_writer_t *xp_opensearch_open_writer(const xp_store_config_t *config,
                                             xp_store_losses_t *losses, apr_pool_t *pool)
{
    writer_t *writer = apr_pcalloc(pool, sizeof *writer);
    uint64_t share = config->max_bytes / BULK_FILES_PER_BUDGET;

    writer->address = config->cluster;
    writer->outbox = xp_outbox_path(config->state_dir, xp_trace_index_kind.name, pool);
    writer->losses = losses;
    writer->zstd = xp_zstd_create(pool);
    xp_zstd_set_level(writer->zstd, 4); /* Each document spells out all of its texts. */
    writer->bulk = xp_buffer_create(pool);
    writer->max_bulk_bytes = share < MAX_BULK_BYTES ? share : MAX_BULK_BYTES;
    writer->shipper =
        xp_shipper_start(&(xp_shipping_t){&xp_trace_index_kind, config->cluster, writer->outbox,
                                          config->max_age_us, config->max_bytes, send_traces},
                         pool);
    return (xp_store_writer_t *)writer;
}

bool xp_opensearch_add(xp_store_writer_t *handle, const xp_trace_t *trace,
                       const xp_digest_t *digest)
{
    writer_t *writer = (writer_t *)handle;
    json_t *document = xp_trace_document(trace, digest, writer->zstd);
    char id[XP_TRACE_ID_TEXT_SIZE];

    if (!document) {
        writer->losses->traces++;
        return false;
    }
    /* Should an id have two traces, a whole one is better than a partial one. */
    xp_trace_id_format(id, &trace->id);
    xp_bulk_add(writer->bulk, trace->partial ? "create" : "index",
                xp_index_name(writer->address, &xp_trace_index_kind, apr_time_sec(trace->start_us),
                              trace->pool),
                id, document);
    writer->records++;
    return writer->bulk->length >= writer->max_bulk_bytes;
}

static void describe_problem(writer_t *writer)
{
    if (writer->disk_status != APR_SUCCESS) {
        apr_snprintf(writer->problem, sizeof writer->problem, "%s cannot be written: %pm",
                     writer->outbox, &writer->disk_status);
    } else {
        xp_shipper_problem(writer->problem, sizeof writer->problem, writer->shipper);
    }
}

void xp_opensearch_commit(xp_store_writer_t *handle, int64_t now_us, apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)handle;

    (void)now_us;
    if (writer->records > 0) {
        writer->disk_status = xp_outbox_put(writer->outbox, writer->bulk, writer->records, scratch);
        writer->losses->traces += writer->disk_status != APR_SUCCESS ? writer->records : 0;
        writer->records = writer->bulk->length = 0;
        writer->bulk->failed = false;
        xp_shipper_wake(writer->shipper);
    }
    writer->losses->traces += xp_shipper_take_losses(writer->shipper);
    describe_problem(writer);
}

const char *xp_opensearch_problem(const xp_store_writer_t *writer)
{
    return ((const writer_t *)writer)->problem;
}
