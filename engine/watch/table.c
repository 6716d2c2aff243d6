/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/table.h"

#include <stdlib.h>

#include "engine/trace/trace.h"

static apr_status_t clear(void *table)
{
    while (xp_table_count(table) > 0) {
        xp_table_remove(table, 0);
    }
    return APR_SUCCESS;
}

void xp_table_init(xp_table_t *table, size_t entry_size, int limit, void (*release)(void *entry),
                   apr_pool_t *pool)
{
    *table = (xp_table_t){apr_hash_make(pool), apr_array_make(pool, 64, sizeof(void *)), entry_size,
                          limit, release};
    apr_pool_cleanup_register(pool, table, clear, apr_pool_cleanup_null);
}

void *xp_table_find(const xp_table_t *table, uint64_t key)
{
    return apr_hash_get(table->by_key, &key, sizeof key);
}

void *xp_table_add(xp_table_t *table, uint64_t key)
{
    uint64_t *entry = xp_table_count(table) < table->limit && xp_table_find(table, key) == NULL
                          ? calloc(1, table->entry_size)
                          : NULL;

    if (entry != NULL) {
        *entry = key;
        apr_hash_set(table->by_key, entry, sizeof *entry, entry);
        APR_ARRAY_PUSH(table->entries, void *) = entry;
    }
    return entry;
}

void xp_table_remove(xp_table_t *table, int index)
{
    void *entry = xp_table_at(table, index);

    APR_ARRAY_IDX(table->entries, index, void *) = xp_table_at(table, --table->entries->nelts);
    apr_hash_set(table->by_key, entry, sizeof(uint64_t), NULL);
    if (table->release != NULL) {
        table->release(entry);
    }
    free(entry);
}

void xp_record_get_bounded(void *object, xp_decoder_t *decoder, const xp_member_t *members)
{
    xp_record_get(object, decoder, members);
    for (; members->type != XP_MEMBER_END; members++) {
        if (members->type == XP_MEMBER_U64) {
            int64_t *number = (int64_t *)((char *)object + members->offset);

            *number = xp_clamp(*number, XP_TRACE_MAX_START_US);
        }
    }
}

void xp_table_put(xp_encoder_t *encoder, unsigned list, const xp_table_t *table,
                  const xp_member_t *members)
{
    xp_encoder_next_list(encoder, list, (size_t)xp_table_count(table));
    for (int i = 0; i < xp_table_count(table); i++) {
        xp_buffer_varint(encoder->out, *(const uint64_t *)xp_table_at(table, i));
        xp_record_put(encoder, members, xp_table_at(table, i));
    }
}

void xp_table_get(xp_table_t *table, xp_decoder_t *decoder, size_t count,
                  const xp_member_t *members)
{
    for (size_t i = 0; i < count && !decoder->wire.damaged; i++) {
        void *entry = xp_table_add(table, xp_wire_number(&decoder->wire, UINT64_MAX));

        if (entry == NULL) {
            return;
        }
        xp_record_get_bounded(entry, decoder, members);
    }
}
