/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_CALLGRAPHS_H
#define XP_STORE_CALLGRAPHS_H

#include "engine/callgraph/batch.h"
#include "engine/store/address.h"
#include "engine/collector/service.h"

/*
 * Where call graphs are kept. A back end stores packed graphs and finds them; reading files,
 * packing and summing are shared code in engine/callgraph.
 *
 * An aggregate is the sum of the profiles with one set of labels in one window of time.
 */

#define XP_WINDOW_SECONDS 60

/** Even with everything older evicted, the batch does not fit in the retention bound. */
#define XP_CALLGRAPHS_FULL EFBIG

/** Other profiles of the aggregate are kept only in its sum, so one cannot be taken out of it. */
#define XP_CALLGRAPHS_MERGED EMLINK

static inline int64_t xp_window_start(int64_t time)
{
    return time - time % XP_WINDOW_SECONDS;
}

/** An aggregate's id: the same on every server and in every release. */
const char *xp_aggregate_id(const char *labels, int64_t start, apr_pool_t *pool);

/** One profile or aggregate by its id, or else every aggregate that matches the rest. */
typedef struct {
    const char *id;     /* Or NULL. */
    const char *labels; /* An aggregate must have all of these, and may have more. */
    int64_t start;      /* It must overlap [start, end); 0 is no bound. */
    int64_t end;
} xp_graph_selector_t;

/** A profile, or an aggregate, whose time is its window's start. */
typedef struct {
    xp_profile_head_t head;
    xp_graph_summary_t summary;
    int64_t without_cpu; /* How many of an aggregate's profiles recorded no CPU time. */
} xp_graph_listing_t;

/** Whether the text is in the id, the file's name or a label as "key=value", in any ASCII case. */
bool xp_profile_head_contains(const xp_profile_head_t *head, const char *text, apr_pool_t *scratch);

typedef struct {
    uint64_t bytes;
    int64_t aggregates;
    int64_t rollups_due; /* Until they are made, long queries are slower. */
} xp_callgraph_usage_t;

/** Sees one state of the store, until its pool is cleared. Past its deadline: APR_TIMEUP. */
typedef struct xp_callgraph_reader_t xp_callgraph_reader_t;
struct xp_callgraph_reader_t {
    /** Add the selection to the sum. @return APR_ENOENT if it is empty, XP_GRAPH_TOO_LARGE */
    apr_status_t (*select)(xp_callgraph_reader_t *reader, xp_sum_t *sum,
                           const xp_graph_selector_t *selector);

    /**
     * Append xp_graph_listing_t for the one with this id, or if it is NULL, for the last ones
     * written. Aggregates come latest window first, and profiles last written first.
     */
    apr_status_t (*list_aggregates)(xp_callgraph_reader_t *reader, apr_array_header_t *list,
                                    const char *id, int limit);
    apr_status_t (*list_profiles)(xp_callgraph_reader_t *reader, apr_array_header_t *list,
                                  const char *id, int limit);

    /** The same for the last uploads that contain the text, by xp_profile_head_contains(). */
    apr_status_t (*list_uploads)(xp_callgraph_reader_t *reader, apr_array_header_t *list,
                                 const char *text, int limit);

    /** Append labels in use, each as a set of one, those in most label sets first. */
    apr_status_t (*list_labels)(xp_callgraph_reader_t *reader, apr_array_header_t *list, int limit);

    apr_status_t (*measure)(xp_callgraph_reader_t *reader, xp_callgraph_usage_t *usage);

    /**
     * The writer's `replace`, for a store on other machines, which the collector must not wait for.
     * NULL for a local store.
     */
    apr_status_t (*replace)(xp_callgraph_reader_t *reader, const char *id,
                            const xp_batch_item_t *item);

    /** The labels of a selection that was slow for want of the writer's `prepare`, or NULL. */
    const char *unprepared;
};

/** For the collector's work thread only. */
typedef struct xp_callgraph_writer_t xp_callgraph_writer_t;
struct xp_callgraph_writer_t {
    /**
     * Store xp_batch_item_t of one source, durably, all or none. Known ids are skipped.
     * @return XP_CALLGRAPHS_FULL, or the back end's failure
     */
    apr_status_t (*add)(xp_callgraph_writer_t *writer, int *stored, const apr_array_header_t *items,
                        apr_pool_t *scratch);

    /**
     * Take a profile or a whole aggregate out of the local store and its sums, durably.
     * @param item takes its place, in the same transaction; may be NULL
     * @return APR_ENOENT, XP_CALLGRAPHS_MERGED, or as `add`
     */
    apr_status_t (*replace)(xp_callgraph_writer_t *writer, const char *id,
                            const xp_batch_item_t *item, apr_pool_t *scratch);

    /** Take these profiles (const char *) out of the local store, if they are kept one by one. */
    apr_status_t (*erase)(xp_callgraph_writer_t *writer, const apr_array_header_t *ids,
                          apr_pool_t *scratch);

    /** Leave no byte of what was deleted in the local store's files. */
    apr_status_t (*purge)(xp_callgraph_writer_t *writer, apr_pool_t *scratch);

    /** Do a little rolling up and expiring. Call it several times a second. */
    void (*maintain)(xp_callgraph_writer_t *writer, apr_pool_t *scratch);

    /** Make selections by this combination of labels quick from now on. */
    void (*prepare)(xp_callgraph_writer_t *writer, const char *labels, apr_pool_t *scratch);

    /** A reader met damage: look for it, and set a damaged store aside. */
    void (*check)(xp_callgraph_writer_t *writer, apr_pool_t *scratch);
};

#endif
