/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_STORE_H
#define XP_STORE_STORE_H

#include "engine/base/settings.h"
#include "engine/profile/profile.h"
#include "engine/trace/totals/aggregate.h"
#include "engine/store/address.h"
#include "engine/store/classes.h"
#include "engine/trace/filter/filter.h"

/*
 * The interface of a store of traces. A back end keeps what it is given and finds it again.
 * Deriving (digest.h), the stored forms (codec.h) and merging (aggregate.h, merge.h) are shared.
 */

typedef struct {
    const char *state_dir;
    const xp_cluster_address_t *cluster; /* XProfStore, or NULL */
    uint64_t max_bytes;                  /* the traces' share of XProfRetention */
    int64_t max_age_us;
    int64_t slow_us; /* XProfSlow */

    /** If set, a reader sees only the traces that match, whatever it is asked. It names sites. */
    const xp_filter_t *sites;
} xp_store_config_t;

/** What a writer has lost. The writer adds, and its owner reads and clears. */
typedef struct {
    uint64_t traces;
    uint64_t damaged_stores;
    uint64_t deleted_stores;
} xp_store_losses_t;

typedef struct {
    const xp_filter_t *filter; /* NULL for every trace */
    int64_t after_us;          /* inclusive; from 0 */
    int64_t before_us;         /* exclusive; at most XP_NO_END_US */
    int64_t origin;            /* an xp_trace_origin_t, or XP_ANY_ORIGIN */
} xp_selection_t;

#define XP_ANY_ORIGIN (-1)
#define XP_NO_END_US (XP_TRACE_MAX_START_US + 1)

/** A place in a scan: the numbers by which the back end sorted the last trace that it passed. */
typedef struct {
    int64_t value;
    int64_t tie_breaker;
    bool is_set;
} xp_cursor_t;

/** A walk over the selected traces, newest first. */
typedef struct {
    xp_selection_t selection;
    bool by_duration; /* Longest first instead. The visitor then takes at most `wanted` traces. */
    bool is_brief;    /* The visitor reads only a summary's id, start, duration and outcome. */

    size_t wanted;       /* About how many traces the visitor will take; 0 for no telling. */
    bool may_sample;     /* An even sample of that size will do. There is then no cursor. */
    int64_t passed_over; /* Afterwards, how many such a sample left out. */
    bool incomplete;     /* Afterwards, whether a part of the store could not be read. */

    /** The subject is valid during the call. @return false to stop before this trace */
    bool (*visit)(xp_subject_t *subject, void *context);
    void *context;

    /** If set, where to start. Afterwards, where to go on from; not set at the end. */
    xp_cursor_t cursor;
} xp_scan_t;

/** Each back end's own. A writer or a reader belongs to one thread, and ends with its pool. */
typedef struct xp_store_writer_t xp_store_writer_t;
typedef struct xp_store_reader_t xp_store_reader_t;

/**
 * Reads return APR_TIMEUP past the reader's deadline, APR_EINVAL for a damaged store, and
 * APR_ENOTIMPL for one that a later release wrote. A store that does not exist yet is empty.
 */
typedef struct {
    const char *name;

    /* Writing, by the collector alone. It never fails: what is lost is counted. */

    xp_store_writer_t *(*open_writer)(const xp_store_config_t *config, xp_store_losses_t *losses,
                                      apr_pool_t *pool);

    /** Add to the open batch. @return whether the batch is now large enough to commit */
    bool (*add)(xp_store_writer_t *writer, const xp_trace_t *trace, const xp_digest_t *digest);

    /** Make the batch visible and lasting, and keep the store in its bounds. Call it when idle too.
     */
    void (*commit)(xp_store_writer_t *writer, int64_t now_us, apr_pool_t *scratch);

    /** Right after a commit: look for the damage that a reader met, and recover. */
    void (*check)(xp_store_writer_t *writer);

    /** Why writing fails at present, or "". */
    const char *(*problem)(const xp_store_writer_t *writer);

    /* Reading. Results are in the reader's pool. */

    /** @param deadline_ns on xp_clock_now()'s clock */
    apr_status_t (*open_reader)(xp_store_reader_t **reader, const xp_store_config_t *config,
                                uint64_t deadline_ns, apr_pool_t *pool);

    /** The cursor is good after APR_TIMEUP too. */
    apr_status_t (*scan)(xp_store_reader_t *reader, xp_scan_t *scan);

    /** @return APR_ENOENT if there is none */
    apr_status_t (*load)(xp_trace_t **trace, xp_store_reader_t *reader, const xp_trace_id_t *id);

    /** Add the selected traces, or an even sample of them with weights. */
    apr_status_t (*aggregate)(xp_aggregate_t *aggregate, xp_store_reader_t *reader,
                              const xp_selection_t *selection);

    /** The same for their samples; a note in the profile tells of sampling. */
    apr_status_t (*merge)(xp_profile_t *profile, xp_store_reader_t *reader,
                          const xp_selection_t *selection);

    /** How far back each class of traces reaches. NULL for a back end that keeps all alike. */
    apr_status_t (*reach)(xp_reach_t reach[XP_CLASS_COUNT], xp_store_reader_t *reader);

    /*
     * Erasing. A store on this machine has the first two, which the collector calls right after a
     * commit. A store on other machines, for which the collector must not wait, has the other two.
     */

    apr_status_t (*erase)(xp_store_writer_t *writer, const xp_trace_id_t *ids, size_t count,
                          apr_pool_t *scratch);

    /** Remove what deleted traces have left in the files. @return APR_INCOMPLETE to be called again
     */
    apr_status_t (*purge)(xp_store_writer_t *writer, apr_pool_t *scratch);

    /** Wait until searches find all that this server has committed. */
    apr_status_t (*settle)(xp_store_reader_t *reader);

    /** Delete the traces and their call graphs. */
    apr_status_t (*erase_remotely)(xp_store_reader_t *reader, const xp_trace_id_t *ids,
                                   size_t count);

    /** Bytes in use on this machine. */
    uint64_t (*disk_bytes)(const xp_store_config_t *config, apr_pool_t *scratch);
} xp_store_t;

extern const xp_store_t xp_sqlite_store;
extern const xp_store_t xp_opensearch_store;

#endif
