/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/names.h"

#include <string.h>

#include <apr_general.h>

#include "engine/base/ascii.h"
#include "engine/base/hash.h"

enum {
    MAX_GENERATION_NAMES = 40000,
    GENERATIONS_PER_BUDGET = 16,
    MAX_CACHE_BYTES = 16 << 20,
    SEEN_SLOTS = 8192,
};

typedef struct {
    size_t length;
    char bytes[];
} name_t;

static bool was_seen(xp_name_table_t *table, uint64_t hash)
{
    uint32_t *slot = &table->seen[hash % SEEN_SLOTS];
    bool seen = *slot == (uint32_t)(hash >> 32);

    *slot = (uint32_t)(hash >> 32);
    return seen;
}

/* Ports and counters recur by chance, and sharing them would save little. */
static bool is_like_port(const char *text, size_t length)
{
    return length >= 4 && length <= 6 && xp_is_digit(text[0]);
}

/* A text is shared from its second sighting on, so that one-off values do not fill the table. */
static uint64_t intern(xp_names_t *names, const void *bytes, size_t length, bool recurs)
{
    xp_name_table_t *table = (xp_name_table_t *)names;
    uint64_t hash = xp_hash_bytes(bytes, length, table->seed);
    uint64_t id = xp_idmap_get(&table->known, hash);

    if (id == 0 && table->omits_texts) {
        return names->first_id;
    }
    if (id == 0 && (recurs || (!is_like_port(bytes, length) && was_seen(table, hash)))) {
        id = table->next_id++;
        xp_db_run(table->db, "INSERT INTO names VALUES (?, ?)", "ib", (int64_t)id, bytes, length);
        *xp_idmap_slot(&table->known, hash) = id;
        table->bytes += length;
    }
    return id;
}

static const name_t *fetch(xp_name_table_t *table, uint64_t id)
{
    sqlite3_stmt *select =
        xp_db_query(table->db, "SELECT bytes FROM names WHERE id = ?", "i", (int64_t)id);

    if (!xp_db_row(table->db, select)) {
        return NULL;
    }
    const void *bytes = sqlite3_column_blob(select, 0);
    size_t length = bytes != NULL ? (size_t)sqlite3_column_bytes(select, 0) : 0;
    name_t *name = apr_palloc(table->pool, sizeof *name + length + 1);

    name->length = length;
    memcpy(name->bytes, bytes != NULL ? bytes : "", length);
    name->bytes[length] = '\0';
    table->bytes += length + 8 * sizeof(xp_idmap_entry_t);
    *xp_idmap_slot(&table->known, id) = (uintptr_t)name;
    if (table->used != NULL) {
        *xp_idmap_slot(table->used, id) = 1;
    }
    return name;
}

static const char *look_up(size_t *length, xp_names_t *names, uint64_t id)
{
    xp_name_table_t *table = (xp_name_table_t *)names;
    const name_t *name = (const name_t *)(uintptr_t)xp_idmap_get(&table->known, id);

    if (name == NULL && (name = fetch(table, id)) == NULL) {
        return NULL;
    }
    *length = name->length;
    return name->bytes;
}

static void forget(xp_name_table_t *table)
{
    apr_pool_clear(table->pool);
    xp_idmap_init(&table->known, table->pool);
    xp_idmap_init(&table->names.shared, table->pool);
    xp_idmap_init(&table->dictionaries, table->pool);
    table->dictionary = NULL;
    table->bytes = 0;
}

xp_name_table_t *xp_name_table_create(xp_db_t *db, apr_pool_t *pool)
{
    xp_name_table_t *table = apr_pcalloc(pool, sizeof *table);

    table->names = (xp_names_t){.intern = intern, .look_up = look_up};
    table->db = db;
    apr_pool_create(&table->pool, pool);
    forget(table);
    return table;
}

void xp_name_table_begin(xp_name_table_t *table, int64_t range)
{
    int64_t next_id = xp_db_number(table->db, "SELECT max(id) + 1 FROM names WHERE id < ?", "i",
                                   range + XP_NAME_RANGE);

    forget(table);
    /* Texts are told apart by hash alone, so clients must not be able to aim at one. */
    (void)apr_generate_random_bytes((unsigned char *)&table->seed, sizeof table->seed);
    table->seen = apr_pcalloc(table->pool, SEEN_SLOTS * sizeof *table->seen);
    /* Ids are not used again even if all names are gone: a reader in this thread may cache them. */
    next_id = next_id > range ? next_id : range;
    table->next_id = table->next_id > (uint64_t)next_id ? table->next_id : (uint64_t)next_id;
    table->names.first_id = table->next_id;
}

bool xp_name_table_is_full(const xp_name_table_t *table)
{
    return table->known.count >= MAX_GENERATION_NAMES ||
           table->bytes > xp_db_budget(table->db) / GENERATIONS_PER_BUDGET;
}

void xp_name_table_trim(xp_name_table_t *table)
{
    if (table->bytes > MAX_CACHE_BYTES) {
        forget(table);
    }
}
