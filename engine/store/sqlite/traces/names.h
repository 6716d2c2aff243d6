/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_NAMES_H
#define XP_STORE_SQLITE_TRACES_NAMES_H

#include "engine/store/sqlite/database.h"
#include "engine/encoding/record.h"
#include "engine/base/idmap.h"

/*
 * The table of strings and frames that traces share. A writer interns in generations: a trace
 * refers only to names of its own generation, so a generation can be deleted whole once its last
 * trace is gone, and the writer's memory is bounded by one generation.
 */
typedef struct {
    xp_names_t names; /* first, so that the callbacks can find the rest */
    xp_db_t *db;
    apr_pool_t *pool;
    xp_idmap_t known; /* Writing: hash to id. Reading: id to bytes. */
    uint64_t bytes;

    xp_idmap_t *used;        /* Reading: if set, it gains each id that is looked up. */
    xp_idmap_t dictionaries; /* Reading: for dictionary.c, by id. */

    /* Writing only. */
    uint64_t seed;
    uint64_t next_id;
    uint32_t *seen;   /* hashes of texts met once */
    bool omits_texts; /* While set, a text without an id gets a placeholder, and is not added. */
    struct xp_dictionary_t *dictionary; /* for dictionary.c; NULL in a new generation */
} xp_name_table_t;

/** A table for reading, or for writing once a generation is begun. */
xp_name_table_t *xp_name_table_create(xp_db_t *db, apr_pool_t *pool);

/* Recent and archived traces (retention.c) take their names' ids from separate ranges. */
#define XP_NAME_RANGE ((int64_t)1 << 48)
#define XP_RECENT_NAMES ((int64_t)1)
#define XP_ARCHIVE_NAMES (XP_RECENT_NAMES + XP_NAME_RANGE)

/** Inside a transaction: start a generation, in the range that begins with this id. */
void xp_name_table_begin(xp_name_table_t *table, int64_t range);

/** Whether the generation takes as much memory, or as much of the file, as it may. */
bool xp_name_table_is_full(const xp_name_table_t *table);

/** Reading: empty the cache if it is large, which voids all that was looked up. */
void xp_name_table_trim(xp_name_table_t *table);

#endif
