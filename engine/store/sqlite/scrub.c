/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Overwrites the unused bytes of a database file with zeros.
 *
 * Deleted rows linger in free pages, and copies of rows that moved linger in the unused parts of
 * live pages, even with secure_delete. VACUUM would remove both, but needs twice the file's size
 * in free disk, which the site may need. So this walks the pages as
 * https://sqlite.org/fileformat.html describes them. It changes no byte that SQLite uses, so
 * neither a reader nor a crash can meet a half-done state.
 */
#include "engine/store/sqlite/connection.h"

#include <string.h>

enum {
    FILE_HEADER_BYTES = 100,
    RESERVED_BYTES_AT = 20,
    FIRST_TRUNK_AT = 32,
    LINK_BYTES = 4,
    OVERFLOW_BYTES = XP_DB_PAGE_BYTES - LINK_BYTES,
    MAX_DEPTH = 20,

    /* The kinds of a tree's pages. */
    INDEX_BRANCH = 2,
    TABLE_BRANCH = 5,
    INDEX_LEAF = 10,
    TABLE_LEAF = 13,
};

typedef struct {
    xp_db_t *db;
    sqlite3_file *file; /* SQLite's own: closing another descriptor would drop its locks. */
    int64_t page_count;
    int64_t reads_left; /* A damaged file may link its pages in a circle. */
} walk_t;

typedef struct {
    uint64_t number;
    bool is_changed;
    unsigned char bytes[XP_DB_PAGE_BYTES];
} page_t;

static bool require(walk_t *walk, bool is_sound)
{
    if (!is_sound) {
        xp_db_fail(walk->db, XP_DB_DAMAGED, "its pages do not fit together");
    }
    return walk->db->status == APR_SUCCESS;
}

/* A big-endian number. Bytes past the page's end read as 0. */
static uint64_t number_at(const page_t *page, uint64_t at, unsigned width)
{
    uint64_t number = 0;

    for (uint64_t i = at; i < at + width; i++) {
        number = number << 8 | (i < XP_DB_PAGE_BYTES ? page->bytes[i] : 0);
    }
    return number;
}

/* SQLite's varint, not ours: it has the high bits first, and a ninth byte is used whole. */
static uint64_t take_varint(const page_t *page, uint64_t *at)
{
    uint64_t number = 0;

    for (int i = 0; i < 8; i++) {
        uint64_t byte = number_at(page, (*at)++, 1);

        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80) {
            return number;
        }
    }
    return number << 8 | number_at(page, (*at)++, 1);
}

static int64_t offset_of(const page_t *page)
{
    return (int64_t)(page->number - 1) * XP_DB_PAGE_BYTES;
}

static bool load(page_t *page, walk_t *walk, uint64_t number)
{
    *page = (page_t){.number = number};
    if (!require(walk,
                 number >= 1 && number <= (uint64_t)walk->page_count && walk->reads_left-- > 0)) {
        return false;
    }
    int result =
        walk->file->pMethods->xRead(walk->file, page->bytes, XP_DB_PAGE_BYTES, offset_of(page));

    /* A free page at the end may never have been written. */
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ) {
        xp_db_fail(walk->db, APR_EGENERAL, sqlite3_errstr(result));
    }
    return walk->db->status == APR_SUCCESS;
}

static void clear(page_t *page, walk_t *walk, uint64_t from, uint64_t to)
{
    static const unsigned char zeros[XP_DB_PAGE_BYTES];

    if (require(walk, from <= to && to <= XP_DB_PAGE_BYTES) &&
        memcmp(page->bytes + from, zeros, to - from) != 0) {
        memset(page->bytes + from, 0, to - from);
        page->is_changed = true;
    }
}

static void save(const page_t *page, walk_t *walk)
{
    if (page->is_changed && walk->db->status == APR_SUCCESS) {
        int result = walk->file->pMethods->xWrite(walk->file, page->bytes, XP_DB_PAGE_BYTES,
                                                  offset_of(page));

        if (result != SQLITE_OK) {
            xp_db_fail(walk->db, APR_EGENERAL, sqlite3_errstr(result));
        }
    }
}

/* A payload that is too long for its page goes on in a chain of pages. The last has room left. */
static void scrub_overflow(walk_t *walk, const page_t *page, uint64_t at, bool is_table)
{
    const uint64_t least = (XP_DB_PAGE_BYTES - 12) * 32 / 255 - 23;
    const uint64_t most =
        is_table ? XP_DB_PAGE_BYTES - 35 : (XP_DB_PAGE_BYTES - 12) * 64 / 255 - 23;
    uint64_t length = take_varint(page, &at);

    if (length <= most) {
        return;
    }
    if (is_table) {
        (void)take_varint(page, &at); /* the row's id */
    }
    uint64_t local = least + (length - least) % OVERFLOW_BYTES;
    local = local <= most ? local : least;

    uint64_t next = number_at(page, at + local, LINK_BYTES);
    page_t overflow;
    for (length -= local; load(&overflow, walk, next); length -= OVERFLOW_BYTES) {
        next = number_at(&overflow, 0, LINK_BYTES);
        if (length <= OVERFLOW_BYTES) {
            require(walk, next == 0);
            clear(&overflow, walk, LINK_BYTES + length, XP_DB_PAGE_BYTES);
            save(&overflow, walk);
            return;
        }
    }
}

static void scrub_tree(walk_t *walk, uint64_t number, int depth)
{
    page_t page;

    if (!require(walk, depth < MAX_DEPTH) || !load(&page, walk, number)) {
        return;
    }
    uint64_t header = number == 1 ? FILE_HEADER_BYTES : 0;
    uint64_t kind = number_at(&page, header, 1);
    bool is_branch = kind == INDEX_BRANCH || kind == TABLE_BRANCH;
    uint64_t pointers = header + (is_branch ? 12 : 8);
    uint64_t pointers_end = pointers + 2 * number_at(&page, header + 3, 2);
    uint64_t content = number_at(&page, header + 5, 2);

    require(walk, is_branch || kind == INDEX_LEAF || kind == TABLE_LEAF);
    clear(&page, walk, pointers_end, content);

    /* The free blocks among the cells are linked in rising order. Each begins with link and size.
     */
    for (uint64_t block = number_at(&page, header + 1, 2), end = content;
         block != 0 && require(walk, block >= end); block = number_at(&page, block, 2)) {
        end = block + number_at(&page, block + 2, 2);
        clear(&page, walk, block + 4, end);
    }
    for (uint64_t at = pointers; at < pointers_end && walk->db->status == APR_SUCCESS; at += 2) {
        uint64_t cell = number_at(&page, at, 2);

        require(walk, cell >= content && cell < XP_DB_PAGE_BYTES);
        if (is_branch) {
            scrub_tree(walk, number_at(&page, cell, LINK_BYTES), depth + 1);
        }
        if (kind != TABLE_BRANCH) {
            scrub_overflow(walk, &page, cell + (is_branch ? LINK_BYTES : 0), kind == TABLE_LEAF);
        }
    }
    if (is_branch) {
        scrub_tree(walk, number_at(&page, header + 8, LINK_BYTES), depth + 1);
    }
    save(&page, walk);
}

/* Each trunk has a link to the next, a count, and the numbers of that many free pages. */
static void scrub_free_pages(walk_t *walk, uint64_t next)
{
    page_t trunk;
    page_t leaf;

    while (next != 0 && load(&trunk, walk, next)) {
        uint64_t end = 8 + LINK_BYTES * number_at(&trunk, LINK_BYTES, 4);

        clear(&trunk, walk, end, XP_DB_PAGE_BYTES);
        for (uint64_t at = 8; at < end && load(&leaf, walk, number_at(&trunk, at, LINK_BYTES));
             at += LINK_BYTES) {
            clear(&leaf, walk, 0, XP_DB_PAGE_BYTES);
            save(&leaf, walk);
        }
        save(&trunk, walk);
        next = number_at(&trunk, 0, LINK_BYTES);
    }
}

void xp_db_scrub_pages(xp_db_t *db)
{
    walk_t walk = {.db = db, .page_count = xp_db_number(db, "PRAGMA page_count", "")};
    page_t first;

    walk.reads_left = walk.page_count + 1; /* The first page is read twice. */
    if (!require(&walk, xp_db_number(db, "PRAGMA page_size", "") == XP_DB_PAGE_BYTES) ||
        !xp_db_note(db, sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER,
                                             (void *)&walk.file)) ||
        !load(&first, &walk, 1) || !require(&walk, first.bytes[RESERVED_BYTES_AT] == 0)) {
        return;
    }
    sqlite3_stmt *roots =
        xp_db_query(db, "SELECT 1 UNION SELECT rootpage FROM sqlite_master WHERE rootpage > 0", "");
    while (xp_db_row(db, roots)) {
        scrub_tree(&walk, (uint64_t)sqlite3_column_int64(roots, 0), 0);
    }
    scrub_free_pages(&walk, number_at(&first, FIRST_TRUNK_AT, LINK_BYTES));
    if (walk.file->pMethods->xSync(walk.file, SQLITE_SYNC_NORMAL) != SQLITE_OK) {
        xp_db_fail(db, APR_EGENERAL, "it could not be written to disk");
    }
}
