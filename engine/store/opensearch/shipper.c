/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/shipper.h"

#include <pthread.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/store/expiry_clock.h"
#include "engine/store/opensearch/bulk.h"
#include "engine/store/opensearch/outbox.h"
#include "engine/store/opensearch/retention.h"
#include "engine/store/opensearch/templates.h"

#define CALL_TIMEOUT_NS (30 * XP_NS_PER_SECOND)
#define CHECK_TIMEOUT_NS (10 * XP_NS_PER_SECOND)
#define UPKEEP_INTERVAL_NS (60 * XP_NS_PER_SECOND)
#define FIRST_RETRY_NS (250 * XP_NS_PER_MS)
#define LAST_RETRY_NS (4 * XP_NS_PER_SECOND)
#define JOINED_BYTES ((size_t)4 << 20)
#define JOINED_RECORDS 1000
#define KEPT_FREE_MEMORY ((size_t)4 << 20)

#define BAD_INDEX_FORMAT                                                                           \
    "the index %s has a wrong mapping, so its records cannot be read. Delete it"
#define WAITING ". They wait on this server's disk"

struct xp_shipper_t {
    xp_shipping_t shipping;
    pthread_t thread;
    atomic_bool is_stopping;
    _Atomic uint64_t losses;

    pthread_mutex_t mutex; /* Guards the next four. */
    pthread_cond_t changed;
    bool has_news;
    char problem[512];   /* Why sending fails, or "". */
    char bad_index[256]; /* An index with a wrong mapping, or "". */

    /* Only the shipper's thread uses the rest. */
    apr_pool_t *pool;
    xp_cluster_t *cluster;
    uint64_t next_upkeep_ns;
    bool is_upkeep_due;
    bool has_logged_refusal; /* During the present problem. */
    bool has_logged_check_failure;
    xp_expiry_clock_t clock;
};

static int64_t oldest_kept_us(const xp_shipper_t *shipper)
{
    return xp_expiry_clock_read(shipper->clock) - shipper->shipping.max_age_us;
}

static void drop(xp_shipper_t *shipper, const xp_bulk_file_t *bulk_file, apr_pool_t *scratch)
{
    if (apr_file_remove(bulk_file->path, scratch) == APR_SUCCESS) {
        shipper->losses += bulk_file->records;
    }
}

/** @return the index of the first file that stays */
static int enforce_bounds(xp_shipper_t *shipper, const apr_array_header_t *bulk_files,
                          apr_pool_t *scratch)
{
    uint64_t max_bytes = shipper->shipping.max_bytes;
    uint64_t bytes = xp_outbox_bytes(bulk_files);
    int first = 0;

    for (; first < bulk_files->nelts; first++) {
        const xp_bulk_file_t *bulk_file = &APR_ARRAY_IDX(bulk_files, first, xp_bulk_file_t);

        if (bulk_file->written_us >= oldest_kept_us(shipper) &&
            (!max_bytes || bytes <= max_bytes)) {
            break;
        }
        drop(shipper, bulk_file, scratch);
        bytes -= bulk_file->bytes;
    }
    return first;
}

static void set_aside(xp_shipper_t *shipper, const xp_bulk_file_t *bulk_file, apr_status_t rv,
                      apr_pool_t *scratch)
{
    xp_log(XP_LOG_ERROR, rv, "%s cannot be read, and is set aside", bulk_file->path);
    (void)apr_file_rename(bulk_file->path, apr_pstrcat(scratch, bulk_file->path, ".damaged", NULL),
                          scratch);
    shipper->losses += bulk_file->records;
}

/** Send the file at `next` and, while they are small, those after it, in one request. */
static apr_status_t ship(xp_shipper_t *shipper, const apr_array_header_t *bulk_files, int *next,
                         apr_pool_t *scratch)
{
    apr_array_header_t *records = apr_array_make(scratch, 64, sizeof(xp_bytes_t));
    uint64_t refused = 0;
    size_t bytes = 0;
    int first = *next;

    for (; *next < bulk_files->nelts && bytes < JOINED_BYTES && records->nelts < JOINED_RECORDS;
         ++*next) {
        const xp_bulk_file_t *bulk_file = &APR_ARRAY_IDX(bulk_files, *next, xp_bulk_file_t);
        const char *bulk;
        apr_status_t rv = xp_outbox_read(&bulk, bulk_file, scratch);

        if (rv == APR_SUCCESS) {
            apr_array_cat(records, xp_bulk_records(bulk, scratch));
            bytes += strlen(bulk);
        } else {
            set_aside(shipper, bulk_file, rv, scratch);
        }
    }
    shipper->cluster->deadline_ns = xp_clock_now() + CALL_TIMEOUT_NS;
    apr_status_t rv = records->nelts == 0
                          ? APR_SUCCESS
                          : shipper->shipping.send(&refused, shipper->cluster, records, scratch);
    for (int i = first; rv == APR_SUCCESS && i < *next; i++) {
        (void)apr_file_remove(APR_ARRAY_IDX(bulk_files, i, xp_bulk_file_t).path, scratch);
    }
    shipper->losses += refused;
    return rv;
}

static void report(xp_shipper_t *shipper, apr_status_t rv, apr_pool_t *scratch)
{
    const char *cause = rv == APR_SUCCESS ? "" : apr_pstrdup(scratch, xp_cluster_failure());
    const char *name = shipper->shipping.kind->name;
    bool is_refusal = cause[0] && shipper->cluster->status != 0;

    /* Log when a problem starts or ends, and the first refusal after an outage. The texts cannot be
     * compared instead, because libcurl's messages count milliseconds. */
    if (!cause[0] != !shipper->problem[0] || (is_refusal && !shipper->has_logged_refusal)) {
        shipper->has_logged_refusal = is_refusal;
        xp_log(cause[0] ? XP_LOG_ERROR : XP_LOG_NOTICE, 0, "%s%s %s", cause, cause[0] ? ";" : "the",
               apr_pstrcat(scratch, name, cause[0] ? " wait on disk" : " reach OpenSearch again",
                           NULL));
    }
    xp_outbox_note_outage(shipper->shipping.outbox, shipper->cluster->is_unreachable ? cause : "",
                          scratch);
    pthread_mutex_lock(&shipper->mutex);
    apr_cpystrn(shipper->problem, cause, sizeof shipper->problem);
    pthread_mutex_unlock(&shipper->mutex);
}

static apr_status_t prepare(xp_shipper_t *shipper, apr_pool_t *scratch)
{
    shipper->cluster->deadline_ns = xp_clock_now() + CHECK_TIMEOUT_NS;
    apr_status_t rv = xp_template_put(shipper->cluster, shipper->shipping.kind, scratch);

    if (rv == APR_SUCCESS) {
        xp_outbox_note_outage(shipper->shipping.outbox, "", scratch);
    }
    return rv;
}

static void check_mappings(xp_shipper_t *shipper, apr_pool_t *scratch)
{
    const char *name;

    shipper->cluster->deadline_ns = xp_clock_now() + CHECK_TIMEOUT_NS;
    if (xp_template_find_mismatch(&name, shipper->cluster, shipper->shipping.kind, scratch) !=
        APR_SUCCESS) {
        if (!shipper->has_logged_check_failure && !shipper->is_stopping) {
            shipper->has_logged_check_failure = true;
            xp_log(XP_LOG_WARNING, 0, "the mappings of the indexes could not be checked: %s",
                   xp_cluster_failure());
        }
        return;
    }
    if (name && strcmp(name, shipper->bad_index) != 0) {
        xp_log(XP_LOG_ERROR, 0, BAD_INDEX_FORMAT, name);
    }
    pthread_mutex_lock(&shipper->mutex);
    apr_cpystrn(shipper->bad_index, name ? name : "", sizeof shipper->bad_index);
    pthread_mutex_unlock(&shipper->mutex);
}

/** Runs each minute. Its failures hold up no record. */
static void maintain_indexes(xp_shipper_t *shipper, apr_pool_t *scratch)
{
    const xp_shipping_t *shipping = &shipper->shipping;
    const xp_retention_t retention = {shipping->outbox, shipping->max_age_us};

    shipper->cluster->deadline_ns = xp_clock_now() + CHECK_TIMEOUT_NS;
    if (xp_retention_apply(shipper->cluster, shipping->kind, &retention,
                           xp_expiry_clock_read(shipper->clock), scratch) != APR_SUCCESS &&
        !shipper->is_stopping) {
        xp_log(XP_LOG_WARNING, 0, "the retention of %s could not be applied: %s",
               shipping->kind->name, xp_cluster_failure());
    }
    check_mappings(shipper, scratch);
}

static apr_status_t make_round(xp_shipper_t *shipper, apr_pool_t *scratch)
{
    const apr_array_header_t *bulk_files = xp_outbox_list(shipper->shipping.outbox, scratch);
    int next = enforce_bounds(shipper, bulk_files, scratch);
    apr_status_t rv = APR_SUCCESS;
    apr_pool_t *each;

    if (xp_clock_now() >= shipper->next_upkeep_ns) {
        shipper->next_upkeep_ns = xp_clock_now() + UPKEEP_INTERVAL_NS;
        shipper->is_upkeep_due = true;
    }
    /* After a failure too, because the cluster that answers next may be a new and empty one. */
    if (shipper->problem[0] || shipper->is_upkeep_due) {
        rv = prepare(shipper, scratch);
    }
    bool is_prepared = rv == APR_SUCCESS;
    apr_pool_create(&each, scratch);

    /* A long backlog is sent in rounds, so that its bounds hold meanwhile. */
    while (next < bulk_files->nelts && rv == APR_SUCCESS && !shipper->is_stopping &&
           xp_clock_now() < shipper->next_upkeep_ns) {
        rv = ship(shipper, bulk_files, &next, each);
        apr_pool_clear(each);
    }
    if (!shipper->is_stopping) {
        report(shipper, rv, scratch);
    }
    /* Also when records were refused, because the cluster may be full. */
    if (is_prepared && shipper->is_upkeep_due && !shipper->is_stopping) {
        shipper->is_upkeep_due = false;
        maintain_indexes(shipper, scratch);
    }
    return rv;
}

/** @param is_wakeable false during a back-off, which new files must not cut short */
static void rest(xp_shipper_t *shipper, uint64_t until_ns, bool is_wakeable)
{
    struct timespec until = {(time_t)(until_ns / XP_NS_PER_SECOND),
                             (long)(until_ns % XP_NS_PER_SECOND)};

    pthread_mutex_lock(&shipper->mutex);
    while (!shipper->is_stopping && !(is_wakeable && shipper->has_news) &&
           pthread_cond_timedwait(&shipper->changed, &shipper->mutex, &until) == 0) {
    }
    shipper->has_news = false;
    pthread_mutex_unlock(&shipper->mutex);
}

static void *run(void *argument)
{
    xp_shipper_t *shipper = argument;
    uint64_t retry_ns = FIRST_RETRY_NS;
    apr_pool_t *scratch;

    apr_pool_create(&scratch, shipper->pool);
    while (!shipper->is_stopping) {
        bool has_failed = make_round(shipper, scratch) != APR_SUCCESS;

        apr_pool_clear(scratch);
        rest(shipper, has_failed ? xp_clock_now() + retry_ns : shipper->next_upkeep_ns,
             !has_failed);
        retry_ns = !has_failed                ? FIRST_RETRY_NS
                   : retry_ns < LAST_RETRY_NS ? 2 * retry_ns
                                              : retry_ns;
    }
    return NULL;
}

void xp_shipper_wake(xp_shipper_t *shipper)
{
    pthread_mutex_lock(&shipper->mutex);
    shipper->has_news = true;
    pthread_cond_signal(&shipper->changed);
    pthread_mutex_unlock(&shipper->mutex);
}

static apr_status_t stop(void *argument)
{
    xp_shipper_t *shipper = argument;

    shipper->is_stopping = true;
    xp_shipper_wake(shipper);
    pthread_join(shipper->thread, NULL);
    apr_pool_destroy(shipper->pool);
    return APR_SUCCESS;
}

xp_shipper_t *xp_shipper_start(const xp_shipping_t *shipping, apr_pool_t *pool)
{
    xp_shipper_t *shipper = apr_palloc(pool, sizeof *shipper);
    pthread_condattr_t monotonic;

    *shipper = (xp_shipper_t){.shipping = *shipping,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .clock = xp_expiry_clock_start()};
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&shipper->changed, &monotonic);
    xp_outbox_note_outage(shipping->outbox, "", pool); /* The configuration may have been mended. */

    apr_status_t rv = apr_pool_create_unmanaged(&shipper->pool);
    if (rv == APR_SUCCESS) {
        apr_allocator_max_free_set(apr_pool_allocator_get(shipper->pool), KEPT_FREE_MEMORY);
        shipper->cluster = xp_cluster_create(shipping->address, shipper->pool);
        shipper->cluster->is_stopping = &shipper->is_stopping;
        rv = pthread_create(&shipper->thread, NULL, run, shipper);
    }
    if (rv == APR_SUCCESS) {
        apr_pool_cleanup_register(pool, shipper, stop, apr_pool_cleanup_null);
    } else {
        apr_snprintf(shipper->problem, sizeof shipper->problem,
                     "the thread that sends to OpenSearch did not start: %pm", &rv);
    }
    return shipper;
}

uint64_t xp_shipper_take_losses(xp_shipper_t *shipper)
{
    return atomic_exchange(&shipper->losses, 0);
}

void xp_shipper_problem(char *problem, size_t size, xp_shipper_t *shipper)
{
    pthread_mutex_lock(&shipper->mutex);
    if (shipper->problem[0]) {
        apr_snprintf(problem, size, "%.*s" WAITING, (int)(size - sizeof WAITING), shipper->problem);
    } else if (shipper->bad_index[0]) {
        apr_snprintf(problem, size, BAD_INDEX_FORMAT, shipper->bad_index);
    } else {
        problem[0] = '\0';
    }
    pthread_mutex_unlock(&shipper->mutex);
}
