/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_TABLE_H
#define XP_WATCH_TABLE_H

#include <apr_hash.h>

#include "engine/encoding/record.h"

/**
 * A bounded set of structs that come and go for as long as the process runs. Each struct starts
 * with its uint64_t key, and comes from malloc, so a removed one gives its memory back.
 */
typedef struct {
    apr_hash_t *by_key;
    apr_array_header_t *entries; /* void * */
    size_t entry_size;
    int limit;
    void (*release)(void *entry); /* Frees what an entry points to; may be NULL. */
} xp_table_t;

/** The table must stay where it is. Its entries are freed with the pool. */
void xp_table_init(xp_table_t *table, size_t entry_size, int limit, void (*release)(void *entry),
                   apr_pool_t *pool);

void *xp_table_find(const xp_table_t *table, uint64_t key);

/** @return a new entry, all zero but for its key; NULL if the table is full or has the key */
void *xp_table_add(xp_table_t *table, uint64_t key);

/** The last entry takes its place, so a loop that removes runs backwards. */
void xp_table_remove(xp_table_t *table, int index);

static inline int xp_table_count(const xp_table_t *table)
{
    return table->entries->nelts;
}

static inline void *xp_table_at(const xp_table_t *table, int index)
{
    return APR_ARRAY_IDX(table->entries, index, void *);
}

/** As xp_record_get(), for members that are times and counts: sums of them cannot overflow. */
void xp_record_get_bounded(void *object, xp_decoder_t *decoder, const xp_member_t *members);

/* The entries as a list of keys and records. The members may not be texts. */
void xp_table_put(xp_encoder_t *encoder, unsigned list, const xp_table_t *table,
                  const xp_member_t *members);
void xp_table_get(xp_table_t *table, xp_decoder_t *decoder, size_t count,
                  const xp_member_t *members);

#endif
