/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/endpoint_table.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/trace/analysis/endpoint.h"

enum {
    /*
     * Words of lower-case letters are counted apart from all others, so that a thousand articles
     * such as /hello-world do not take /checkout with them.
     */
    MAX_PLAIN_WORDS = 50,
    MAX_OTHER_WORDS = 24,

    MAX_DOUBTED = 24, /* names for each site, method and doubt */
    FREQUENT = 10,    /* requests */
    STANDS_OUT = 4,   /* times the mean requests of the names that are regrouped with it */
    MAX_ENTRIES = 10000,
    CANDIDATES = 256,
};

/* The lists of the stored form. The numbers are stored: add, never change. */
enum {
    RENAME_LIST = 1, /* first, so that readers can stop after it */
    POSITION_LIST = 2,
    ENTRY_LIST = 3,
};

/*
 * Any path can get a redirect to the login page or a 403, so such a reply does not show that the
 * site has the path. A doubted name counts at no position. The numbers are stored.
 */
typedef enum {
    NO_DOUBT,
    REDIRECTED,
    REFUSED,
} doubt_t;

/* A name that traces were stored under. */
typedef struct {
    const char *site;
    const char *name;
    uint32_t start; /* where its path starts to be counted */
    uint32_t doubt;
    uint64_t requests;
    bool is_kept;    /* It is never regrouped. */
    const char *row; /* its name today */
} entry_t;

/* Doubted names are counted in one of these too, as other words. */
typedef struct {
    uint64_t key;
    uint32_t plain_words;
    uint32_t other_words;
    uint32_t length; /* of the other words, if all have the same; otherwise 0 */
} position_t;

struct xp_endpoint_table_t {
    apr_pool_t *pool;
    apr_array_header_t *entries;
    apr_array_header_t *positions;
    xp_idmap_t entry_places;
    xp_idmap_t position_places;
    xp_idmap_t words;     /* the set of those counted, by position and word */
    xp_idmap_t regrouped; /* the set of such names, whatever their site */
    bool must_regroup;
    xp_endpoint_news_t news;

    /* Doubted names that had no room, and how often each came. */
    struct {
        uint64_t key;
        uint32_t requests;
    } candidates[CANDIDATES];
};

// clang-format off
static const xp_member_t RENAME[] = {
    XP_MEMBER(TEXT, xp_trace_pair_t, name), XP_MEMBER(TEXT, xp_trace_pair_t, value),
    {XP_MEMBER_END, 0}};
static const xp_member_t POSITION[] = {
    XP_MEMBER(U64, position_t, key), XP_MEMBER(U32, position_t, plain_words),
    XP_MEMBER(U32, position_t, other_words), XP_MEMBER(U32, position_t, length),
    {XP_MEMBER_END, 0}};
static const xp_member_t ENTRY[] = {
    XP_MEMBER(TEXT, entry_t, site), XP_MEMBER(TEXT, entry_t, name), XP_MEMBER(U32, entry_t, start),
    XP_MEMBER(U32, entry_t, doubt), XP_MEMBER(U64, entry_t, requests),
    XP_MEMBER(BOOL, entry_t, is_kept), {XP_MEMBER_END, 0}};
// clang-format on

static void note(xp_endpoint_table_t *table, xp_endpoint_news_t news)
{
    table->news = news > table->news ? news : table->news;
}

/* A stored number has 63 bits. */
static uint64_t key_of(const char *site, const char *text, size_t number)
{
    return xp_hash_text(text, xp_hash_text(site, number)) >> 1;
}

/* Positions. */

static position_t *find_position(const xp_endpoint_table_t *table, uint64_t key)
{
    uint64_t place = xp_idmap_get(&table->position_places, key);

    return place != 0 ? XP_AT(table->positions, place - 1, position_t) : NULL;
}

static position_t *position_at(xp_endpoint_table_t *table, uint64_t key)
{
    uint64_t *place = xp_idmap_slot(&table->position_places, key);

    if (*place == 0) {
        APR_ARRAY_PUSH(table->positions, position_t) = (position_t){.key = key};
        *place = (uint64_t)table->positions->nelts;
    }
    return XP_AT(table->positions, *place - 1, position_t);
}

static bool is_plain(const char *word, size_t length)
{
    return strspn(word, "abcdefghijklmnopqrstuvwxyz") >= length;
}

static bool is_variable(const position_t *position, const char *word, size_t length)
{
    /* Some random codes consist of lower-case letters by chance, but have the others' length. */
    return position != NULL && (position->plain_words > MAX_PLAIN_WORDS ||
                                (position->other_words > MAX_OTHER_WORDS &&
                                 (!is_plain(word, length) || length == position->length)));
}

static void count_word(xp_endpoint_table_t *table, uint64_t key, const char *word, size_t length)
{
    position_t *position = position_at(table, key);

    if (is_variable(position, word, length) ||
        (*xp_idmap_slot(&table->words, xp_hash_bytes(word, length, key)))++ != 0) {
        return;
    }
    if (is_plain(word, length)) {
        position->plain_words++;
    } else {
        position->length =
            position->other_words++ == 0 || position->length == length ? (uint32_t)length : 0;
    }
    table->must_regroup |= is_variable(position, word, length);
}

static size_t count_segments(const char *path, const char *end)
{
    size_t count = 0;

    for (; path < end; path++) {
        count += *path == '/';
    }
    return count;
}

/* Write the entry's name with {slug} at the variable positions. */
static void fold(char row[XP_ENDPOINT_SIZE], xp_endpoint_table_t *table, const entry_t *entry,
                 bool counts_words)
{
    const char *at = entry->name + entry->start;
    const char *end = at + strcspn(at, "?");
    size_t remaining = count_segments(at, end);
    xp_text_t out;

    xp_text_init(&out, row, XP_ENDPOINT_SIZE);
    xp_text_add_bytes(&out, entry->name, entry->start);
    while (at < end && *at == '/') {
        const char *word = at + 1;
        size_t length = strcspn(word, "/?");
        uint64_t key = key_of(entry->site, row, remaining--);
        bool is_word = length > 0 && strcspn(word, "{*") >= length;

        if (is_word && counts_words) {
            count_word(table, key, word, length);
        }
        if (is_word && is_variable(find_position(table, key), word, length)) {
            xp_text_add(&out, "/{slug}");
        } else {
            xp_text_add_bytes(&out, at, length + 1);
        }
        at = word + length;
    }
    xp_text_add(&out, at);
}

/* Doubts. */

static doubt_t doubt_of(const xp_trace_t *trace)
{
    bool only_reads = strcmp(trace->method, "GET") == 0 || strcmp(trace->method, "HEAD") == 0;

    /* A form that worked is usually answered with a redirect. */
    if (trace->status / 100 == 3) {
        return only_reads && trace->status != 304 ? REDIRECTED : NO_DOUBT;
    }
    return trace->status / 100 == 4 || (trace->status >= 500 && trace->sapi[0] == '\0') ? REFUSED
                                                                                        : NO_DOUBT;
}

/* Write the name that all such entries share once they are too many. @return where they count */
static position_t *doubted_with(char row[XP_ENDPOINT_SIZE], xp_endpoint_table_t *table,
                                const entry_t *entry)
{
    apr_snprintf(row, XP_ENDPOINT_SIZE, "%.*s (%s)", (int)strcspn(entry->name, " "), entry->name,
                 entry->doubt == REDIRECTED ? "redirected" : "refused");
    return position_at(table, key_of(entry->site, row, 0));
}

/* Names that share a place wear each other down, so one scan's paths never get far. */
static bool has_become_frequent(xp_endpoint_table_t *table, const entry_t *entry)
{
    uint64_t key = key_of(entry->site, entry->name, 0);
    uint64_t *holder = &table->candidates[key % CANDIDATES].key;
    uint32_t *requests = &table->candidates[key % CANDIDATES].requests;

    *holder = *requests == 0 ? key : *holder;
    *requests = *holder == key ? *requests + 1 : *requests - 1;
    if (*requests < FREQUENT) {
        return false;
    }
    *requests = 0;
    return true;
}

/* Entries. */

/* The pointer is valid until an entry is added. */
static entry_t *find_entry(const xp_endpoint_table_t *table, const char *site, const char *name)
{
    uint64_t place = xp_idmap_get(&table->entry_places, key_of(site, name, 0));

    return place != 0 ? XP_AT(table->entries, place - 1, entry_t) : NULL;
}

static void count_entry(xp_endpoint_table_t *table, const entry_t *entry)
{
    char row[XP_ENDPOINT_SIZE];

    if (entry->doubt != NO_DOUBT) {
        position_t *doubted = doubted_with(row, table, entry);

        table->must_regroup |= doubted->other_words == MAX_DOUBTED;
        doubted->other_words += doubted->other_words <= MAX_DOUBTED;
    } else if (!entry->is_kept) {
        fold(row, table, entry, true);
    }
    note(table, XP_ENDPOINTS_GROWN);
}

static void add_entry(xp_endpoint_table_t *table, entry_t entry)
{
    if (table->entries->nelts >= MAX_ENTRIES) {
        note(table, XP_ENDPOINTS_FULL);
    } else if (find_entry(table, entry.site, entry.name) == NULL) {
        entry.site = apr_pstrdup(table->pool, entry.site);
        entry.row = entry.name = apr_pstrdup(table->pool, entry.name);
        APR_ARRAY_PUSH(table->entries, entry_t) = entry;
        *xp_idmap_slot(&table->entry_places, key_of(entry.site, entry.name, 0)) =
            (uint64_t)table->entries->nelts;
        count_entry(table, &entry);
    }
}

static void trust(xp_endpoint_table_t *table, entry_t *entry)
{
    char row[XP_ENDPOINT_SIZE];
    position_t *doubted = doubted_with(row, table, entry);

    table->must_regroup |= doubted->other_words > MAX_DOUBTED;
    doubted->other_words -= doubted->other_words > 0 && doubted->other_words <= MAX_DOUBTED;
    entry->doubt = NO_DOUBT;
    count_entry(table, entry);
}

/* Regrouping. */

/* @return whether the row is a path, and not that of all doubted names */
static bool find_row(char row[XP_ENDPOINT_SIZE], xp_endpoint_table_t *table, const entry_t *entry)
{
    char shared[XP_ENDPOINT_SIZE];

    if (entry->is_kept) {
        apr_cpystrn(row, entry->name, XP_ENDPOINT_SIZE);
        return true;
    }
    fold(row, table, entry, false);

    const entry_t *known = find_entry(table, entry->site, row);

    if (entry->doubt == NO_DOUBT || (known != NULL && known->doubt == NO_DOUBT) ||
        doubted_with(shared, table, entry)->other_words <= MAX_DOUBTED) {
        return true;
    }
    memcpy(row, shared, sizeof shared);
    return false;
}

/* Among /users/alice and its like, /users/me is known by its many requests. */
static void keep_outstanding(xp_endpoint_table_t *table, const char *site, apr_pool_t *scratch)
{
    apr_array_header_t *moving = apr_array_make(scratch, MAX_PLAIN_WORDS, sizeof(entry_t *));
    char row[XP_ENDPOINT_SIZE];
    double requests = 0;

    for (int i = 0; i < table->entries->nelts; i++) {
        entry_t *entry = XP_AT(table->entries, i, entry_t);

        if (entry->row == entry->name && strcmp(entry->site, site) == 0 &&
            find_row(row, table, entry) && strcmp(row, entry->name) != 0) {
            APR_ARRAY_PUSH(moving, entry_t *) = entry;
            requests += (double)entry->requests;
        }
    }
    for (int i = 0; i < moving->nelts; i++) {
        entry_t *entry = APR_ARRAY_IDX(moving, i, entry_t *);

        /* A request's name is looked up before it is folded, so it could not find one that is. */
        entry->is_kept = entry->requests >= FREQUENT && strstr(entry->name, "{slug}") == NULL &&
                         (double)entry->requests >= STANDS_OUT * requests / moving->nelts;
    }
}

/* The new names are counted in turn: /users/{slug} may be followed by many words too. */
static void regroup(xp_endpoint_table_t *table)
{
    char row[XP_ENDPOINT_SIZE];

    while (table->must_regroup) {
        table->must_regroup = false;
        for (int i = 0; i < table->entries->nelts; i++) {
            entry_t *entry = XP_AT(table->entries, i, entry_t);
            bool is_path = find_row(row, table, entry);

            if (strcmp(row, entry->row) == 0) {
                continue;
            }
            entry->row =
                strcmp(row, entry->name) == 0 ? entry->name : apr_pstrdup(table->pool, row);
            *xp_idmap_slot(&table->regrouped, xp_hash_text(entry->name, 0)) = 1;
            note(table, XP_ENDPOINTS_REGROUPED);
            if (is_path && entry->doubt == NO_DOUBT) {
                add_entry(table,
                          (entry_t){.site = entry->site, .name = row, .start = entry->start});
            }
        }
    }
}

/* Naming. */

static void learn(xp_endpoint_table_t *table, entry_t request)
{
    char row[XP_ENDPOINT_SIZE];
    char shared[XP_ENDPOINT_SIZE];
    entry_t *known = find_entry(table, request.site, request.name);

    if (known == NULL) {
        fold(row, table, &request, false);
        request.name = row;
        known = find_entry(table, request.site, row);
    }
    if (known != NULL) {
        known->requests++;
        if (known->doubt != NO_DOUBT &&
            (request.doubt == NO_DOUBT || known->requests >= FREQUENT)) {
            trust(table, known);
        }
    } else if (request.doubt == NO_DOUBT ||
               doubted_with(shared, table, &request)->other_words <= MAX_DOUBTED) {
        add_entry(table, request);
    } else if (has_become_frequent(table, &request)) {
        request.doubt = NO_DOUBT;
        add_entry(table, request);
    }
}

/* Readers rename by the name alone, so they must not rename one that an application gives too. */
static void protect(xp_endpoint_table_t *table, const char *name)
{
    if (xp_idmap_get(&table->regrouped, xp_hash_text(name, 0)) != 0 &&
        find_entry(table, "", name) == NULL) {
        add_entry(table, (entry_t){.site = "", .name = name, .is_kept = true});
        note(table, XP_ENDPOINTS_REGROUPED);
    }
}

const char *xp_endpoint_table_name(xp_endpoint_table_t *table, const xp_trace_t *trace)
{
    size_t start;
    const char *name = xp_endpoint_unfolded(&start, trace);
    char row[XP_ENDPOINT_SIZE];

    if (start == 0) {
        protect(table, name);
        return name;
    }
    entry_t request = {trace->vhost, name, (uint32_t)start, doubt_of(trace), .requests = 1};
    int entry_count = table->entries->nelts;

    learn(table, request);
    if (table->must_regroup) {
        keep_outstanding(table, request.site, trace->pool);
        regroup(table);
    }
    if (table->entries->nelts > entry_count &&
        xp_idmap_get(&table->regrouped, xp_hash_text(name, 0)) != 0) {
        note(table, XP_ENDPOINTS_REGROUPED); /* Another site uses a name that was regrouped. */
    }
    const entry_t *known = find_entry(table, request.site, name);

    find_row(row, table, known != NULL ? known : &request);
    return apr_pstrdup(trace->pool, row);
}

void xp_endpoint_table_forget(xp_endpoint_table_t *table, const uint64_t *names, size_t count,
                              apr_pool_t *scratch)
{
    entry_t *entries = (entry_t *)table->entries->elts;
    xp_idmap_t forgotten;
    int kept = 0;

    xp_idmap_init(&forgotten, scratch);
    for (size_t i = 0; i < count; i++) {
        *xp_idmap_slot(&forgotten, names[i]) = 1;
    }
    for (int i = 0; i < table->entries->nelts; i++) {
        entries[kept] = entries[i];
        kept += xp_idmap_get(&forgotten, xp_hash_text(entries[i].name, 0)) == 0;
    }
    if (kept == table->entries->nelts) {
        return;
    }
    table->entries->nelts = kept;
    xp_idmap_init(&table->entry_places, table->pool);
    for (int i = 0; i < kept; i++) {
        *xp_idmap_slot(&table->entry_places, key_of(entries[i].site, entries[i].name, 0)) =
            (uint64_t)i + 1;
    }
    note(table, XP_ENDPOINTS_REGROUPED);
}

/* The stored form. */

xp_endpoint_news_t xp_endpoint_table_news(const xp_endpoint_table_t *table)
{
    return table->news;
}

static apr_array_header_t *list_renames(const xp_endpoint_table_t *table, apr_pool_t *pool)
{
    apr_array_header_t *renames = apr_array_make(pool, 0, sizeof(xp_trace_pair_t));
    apr_hash_t *in_use = apr_hash_make(pool);
    const entry_t *entries = (const entry_t *)table->entries->elts;

    for (int i = 0; i < table->entries->nelts; i++) {
        if (entries[i].row == entries[i].name) {
            apr_hash_set(in_use, entries[i].name, APR_HASH_KEY_STRING, &entries[i]);
        }
    }
    for (int i = 0; i < table->entries->nelts; i++) {
        if (apr_hash_get(in_use, entries[i].name, APR_HASH_KEY_STRING) == NULL) {
            xp_trace_add_pair(renames, entries[i].name, entries[i].row);
        }
    }
    return renames;
}

/* The counts of the other positions follow from the entries. Of too many, the newest stay. */
static apr_array_header_t *list_positions(const xp_endpoint_table_t *table, apr_pool_t *pool)
{
    apr_array_header_t *list = apr_array_make(pool, 0, sizeof(position_t));

    for (int i = table->positions->nelts - 1; i >= 0 && list->nelts < MAX_ENTRIES; i--) {
        position_t position = *XP_AT(table->positions, i, position_t);

        position.plain_words = position.plain_words > MAX_PLAIN_WORDS ? position.plain_words : 0;
        if (position.plain_words > 0 || position.other_words > MAX_OTHER_WORDS) {
            APR_ARRAY_PUSH(list, position_t) = position;
        }
    }
    return list;
}

/* A name that is still in use comes back with its next request, so those go first. */
static apr_array_header_t *list_lasting_entries(const xp_endpoint_table_t *table, apr_pool_t *pool)
{
    apr_array_header_t *list = apr_array_make(pool, 0, sizeof(entry_t));

    for (int i = table->entries->nelts - 1; i >= 0 && list->nelts < MAX_ENTRIES / 2; i--) {
        const entry_t *entry = XP_AT(table->entries, i, entry_t);

        if (entry->is_kept || entry->row != entry->name) {
            APR_ARRAY_PUSH(list, entry_t) = *entry;
        }
    }
    return list;
}

void xp_endpoint_table_encode(xp_buffer_t *out, xp_endpoint_table_t *table, apr_pool_t *scratch)
{
    xp_encoder_t encoder = xp_encoder_open(out, NULL);

    xp_record_put_list(&encoder, RENAME_LIST, RENAME, list_renames(table, scratch));
    xp_record_put_list(&encoder, POSITION_LIST, POSITION, list_positions(table, scratch));
    xp_record_put_list(&encoder, ENTRY_LIST, ENTRY,
                       table->news == XP_ENDPOINTS_FULL ? list_lasting_entries(table, scratch)
                                                        : table->entries);
    xp_encoder_close(&encoder);
    table->news = XP_ENDPOINTS_SAME;
}

static void read_position(xp_endpoint_table_t *table, xp_decoder_t *decoder)
{
    position_t position;

    xp_record_get(&position, decoder, POSITION);
    if (!decoder->wire.damaged) {
        *position_at(table, position.key) = position;
    }
}

static void read_entry(xp_endpoint_table_t *table, xp_decoder_t *decoder)
{
    entry_t entry;

    xp_record_get(&entry, decoder, ENTRY);
    if (!decoder->wire.damaged && entry.start <= strlen(entry.name) &&
        strlen(entry.name) < XP_ENDPOINT_SIZE) {
        add_entry(table, entry);
    }
}

xp_endpoint_table_t *xp_endpoint_table_create(xp_wire_t stored, apr_pool_t *pool)
{
    xp_endpoint_table_t *table = apr_pcalloc(pool, sizeof *table);
    xp_decoder_t decoder = xp_decoder_open(stored, NULL);
    uint64_t list;
    size_t count;

    table->pool = pool;
    table->entries = apr_array_make(pool, 64, sizeof(entry_t));
    table->positions = apr_array_make(pool, 64, sizeof(position_t));
    xp_idmap_init(&table->entry_places, pool);
    xp_idmap_init(&table->position_places, pool);
    xp_idmap_init(&table->words, pool);
    xp_idmap_init(&table->regrouped, pool);
    while ((list = xp_decoder_next_list(&count, &decoder)) != 0) {
        for (size_t i = 0; i < count && i < MAX_ENTRIES && !decoder.wire.damaged; i++) {
            if (list == POSITION_LIST) {
                read_position(table, &decoder);
            } else if (list == ENTRY_LIST) {
                read_entry(table, &decoder);
            }
        }
    }
    table->must_regroup = true;
    regroup(table);
    table->news = table->news == XP_ENDPOINTS_FULL ? XP_ENDPOINTS_FULL : XP_ENDPOINTS_SAME;
    return table;
}

apr_hash_t *xp_endpoint_renames(xp_wire_t stored, apr_pool_t *pool)
{
    apr_hash_t *renames = apr_hash_make(pool);
    xp_decoder_t decoder = xp_decoder_open(stored, NULL);
    size_t count;
    bool has_list = xp_decoder_next_list(&count, &decoder) == RENAME_LIST;

    for (size_t i = 0; has_list && i < count && i < MAX_ENTRIES; i++) {
        xp_trace_pair_t pair;

        xp_record_get(&pair, &decoder, RENAME);
        if (!decoder.wire.damaged) {
            apr_hash_set(renames, pair.name, APR_HASH_KEY_STRING, pair.value);
        }
    }
    return renames;
}
