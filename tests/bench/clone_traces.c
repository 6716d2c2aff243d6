/* SPDX-License-Identifier: Apache-2.0 */
/*
 * clone_traces SOURCE_DIR TARGET_DIR COUNT SECONDS MAX_BYTES [XPROFSTORE]...
 *
 * Fills a store with COUNT variations of the real traces in another, spread evenly over the last
 * SECONDS. Each has its own id and duration, one of 5,000 URLs and one of 1,000 addresses; one in
 * a hundred fails, and one in a hundred is slow. It prints the CPU time that the store took for a
 * trace, and the memory that it added at its peak, after a tenth of the traces and after all.
 *
 * If COUNT is "-", each line of the input gives one variation instead, and SECONDS is not used:
 * START_US DURATION_US STATUS WEIGHT CLIENT_IP URL
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <apr_general.h>
#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/hash.h"
#include "engine/store/store.h"

#define MAX_LINE 512

/* A commit sums up at most one past hour, so sparse traffic needs commits by the clock too. */
#define MAX_BATCH_US apr_time_from_sec(1200)

static const xp_store_t *const store = &xp_sqlite_store;

static bool list_id(xp_subject_t *subject, void *ids)
{
    APR_ARRAY_PUSH((apr_array_header_t *)ids, xp_trace_id_t) = subject->summary->id;
    return true;
}

static apr_array_header_t *load_all(const char *state_dir, apr_pool_t *pool)
{
    apr_array_header_t *ids = apr_array_make(pool, 1024, sizeof(xp_trace_id_t));
    apr_array_header_t *traces = apr_array_make(pool, 1024, sizeof(xp_trace_t *));
    xp_store_reader_t *reader;

    if (store->open_reader(&reader, &(xp_store_config_t){.state_dir = state_dir}, UINT64_MAX,
                           pool) ||
        store->scan(
            reader,
            &(xp_scan_t){.selection.before_us = XP_NO_END_US, .visit = list_id, .context = ids}) ||
        ids->nelts == 0) {
        exit(1);
    }
    for (int i = 0; i < ids->nelts; i++) {
        if (store->load(apr_array_push(traces), reader, XP_AT(ids, i, xp_trace_id_t))) {
            exit(1);
        }
    }
    return traces;
}

static uint64_t set_id(xp_trace_t *trace, int64_t serial, int64_t start_us)
{
    uint64_t chance = xp_hash_bytes(&serial, sizeof serial, 0);
    uint64_t id[] = {__builtin_bswap32((uint32_t)apr_time_sec(start_us)) | chance << 32, serial};

    memcpy(&trace->id, id, sizeof id);
    return chance;
}

/* @return false at the end of the input */
static bool vary_as_told(xp_trace_t *trace, int64_t serial)
{
    char *line = apr_palloc(trace->pool, MAX_LINE);
    char *rest;

    if (fgets(line, MAX_LINE, stdin) == NULL) {
        return false;
    }
    trace->start_us = strtoll(line, &rest, 10);
    trace->duration_us = strtoll(rest, &rest, 10);
    trace->status = (uint32_t)strtoul(rest, &rest, 10);
    trace->weight = strtoll(rest, &rest, 10);
    trace->client_ip = apr_strtok(rest, " ", &rest);
    trace->url = apr_strtok(NULL, "\n", &rest);
    trace->route = ""; /* The recorded page's route would name the endpoint, whatever the URL. */
    set_id(trace, serial, trace->start_us);
    return true;
}

static void vary(xp_trace_t *trace, int64_t serial, int64_t start_us)
{
    uint64_t chance = set_id(trace, serial, start_us);

    trace->start_us = start_us;
    trace->duration_us =
        40000 + (int64_t)(chance % 40000) + (chance >> 16 & 0xffff) % 100 / 99 * 2000000;
    trace->status = (chance >> 32) % 100 == 0 ? 500 : 200;
    trace->url =
        apr_psprintf(trace->pool, "https://example.com/a-post-about-%d/", (int)(chance % 5000));
    trace->client_ip = apr_psprintf(trace->pool, "10.0.%d.%d", (int)(chance >> 48 & 3),
                                    (int)((chance >> 50) % 250));
}

static long peak_kib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(int argc, char **argv)
{
    const xp_store_t *target = argc > 6 ? &xp_opensearch_store : store;
    xp_store_losses_t losses = {0};
    xp_cluster_address_t cluster;
    xp_problem_t problem;
    apr_pool_t *pool;
    apr_pool_t *scratch;
    long early_kib = 0;
    int64_t committed_us = 0;

    if (argc < 6) {
        return 2;
    }
    apr_initialize();
    apr_pool_create(&pool, NULL);
    apr_pool_create(&scratch, pool);
    if (argc > 6 && !xp_cluster_address_parse(&cluster, &problem, argv + 6, argc - 6, pool)) {
        return 2;
    }

    const apr_array_header_t *originals = load_all(argv[1], pool);
    bool is_told = strcmp(argv[3], "-") == 0;
    int64_t count = is_told ? INT64_MAX : strtoll(argv[3], NULL, 10);
    int64_t span_us = apr_time_from_sec(strtoll(argv[4], NULL, 10));
    int64_t first_us = xp_clock_wall_us() - span_us;
    xp_store_config_t config = {argv[2],      &cluster,         strtoull(argv[5], NULL, 10),
                                XP_NO_END_US, APR_USEC_PER_SEC, NULL};
    xp_store_writer_t *writer = target->open_writer(&config, &losses, pool);
    long loaded_kib = peak_kib();
    uint64_t cpu_ns = xp_clock_read(CLOCK_PROCESS_CPUTIME_ID);

    for (int64_t i = 0; i < count; i++) {
        xp_trace_t trace = *APR_ARRAY_IDX(originals, i % originals->nelts, xp_trace_t *);

        trace.pool = scratch;
        if (!is_told) {
            vary(&trace, i, first_us + span_us / count * i);
        } else if (!vary_as_told(&trace, i)) {
            count = i;
            target->commit(writer, xp_clock_wall_us(), scratch);
            break;
        }
        if (target->add(writer, &trace, xp_digest_derive(&trace)) || i == count - 1 ||
            trace.start_us - committed_us > MAX_BATCH_US) {
            committed_us = trace.start_us;
            target->commit(writer, trace.start_us, scratch);
        }
        apr_pool_clear(scratch);
        early_kib = i == count / 10 ? peak_kib() : early_kib;
    }
    cpu_ns = xp_clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
    printf("{\"cpu_us\": %.1f, \"early_kib\": %ld, \"final_kib\": %ld}\n",
           (double)cpu_ns / 1e3 / (double)count, early_kib - loaded_kib, peak_kib() - loaded_kib);
    apr_terminate();
    return losses.traces > 0;
}
