/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/sums.h"

#include "engine/base/hash.h"
#include "engine/php/tracing/stacks.h"
#include "engine/sql/fingerprint.h"
#include "engine/sql/mode.h"

/* The last two thirds are kept for calls that recur, so that single ones cannot crowd out a loop.
 */
#define MAX_SUMS 1500
#define MAX_SINGLE_SUMS 500
#define TABLE_SIZE 2048
#define RECENT_SIZE 4096

/* The rest of the journal is kept for samples, errors and slow calls. */
#define MAX_JOURNAL_BYTES (XP_RUN_MAX_BYTES / 4 * 3)

typedef struct {
    uint64_t hash;
    uint64_t count;
    uint64_t time_us;
    uint64_t failures;
    uint64_t repeats;
    uint64_t hits;
    uint64_t misses;
    uint32_t key; /* 0 for an empty entry */
} sum_t;

/* Few requests come here, so most workers never touch these pages. */
static struct {
    sum_t table[TABLE_SIZE];
    uint64_t recent[RECENT_SIZE]; /* hashes of exact texts, and of calls that got no sum */
} sums;

static size_t sum_count;

/* A call's texts, in the order of XP_EVENT_CALL. */
enum {
    SUBJECT,
    SYSTEM,
    OPERATION,
    DETAIL,
    TEXT_COUNT
};

typedef struct {
    const char *texts[TEXT_COUNT];
    bool is_prepared;
} description_t;

/* Have the call's hook describe it into a journal that is never sent. Valid until the next call. */
static description_t describe(const xp_pending_call_t *call)
{
    static unsigned char buffer[XP_CHUNK_MAX_SIZE];
    xp_journal_t journal = xp_run.journal;
    description_t description = {{"", "", "", ""}, false};

    xp_run.journal =
        (xp_journal_t){.segment = journal.segment, .buffer = buffer, .size = sizeof buffer};
    call->describe(call, call->subject);
    xp_run.journal = journal;

    /* Step over the event's numbers (format.h). The last of them says whether it is prepared. */
    const unsigned char *at = buffer + 2;
    for (size_t numbers = buffer[1] >> 4; numbers > 0; at++) {
        numbers -= *at < 0x80;
        description.is_prepared = *at != 0;
    }
    for (size_t i = 0; i < TEXT_COUNT && i < (buffer[1] & 15U); i++) {
        uint16_t length;

        memcpy(&length, at, sizeof length);
        description.texts[i] = (const char *)at + sizeof length;
        at += sizeof length + length + 1;
    }
    return description;
}

/* A hash of what names the call's row in the overview. */
static uint64_t hash_of_group(xp_call_kind_t kind, const char *const *texts, uint64_t seed)
{
    static char fingerprint[XP_SQL_FINGERPRINT_SIZE];
    const char *subject = texts[SUBJECT];
    size_t length = strlen(subject);
    const char *host;

    if (xp_call_kinds[kind].grouping == XP_BY_FINGERPRINT) {
        length = xp_sql_fingerprint(
            fingerprint, xp_sql_dialect_in_mode(texts[SYSTEM], texts[DETAIL]), subject, length);
        subject = fingerprint;
    } else if (xp_call_kinds[kind].grouping == XP_BY_HOST && (host = strstr(subject, "://"))) {
        length = (size_t)(host + 3 - subject) + strcspn(host + 3, "/?#");
    }
    seed = xp_hash_text(texts[OPERATION], xp_hash_text(texts[SYSTEM], seed + kind));
    return xp_hash_bytes(subject, length, seed);
}

/* It may forget a hash, but never claims one that it was not given. */
static bool was_seen_recently(uint64_t hash)
{
    uint64_t *recent = &sums.recent[hash % RECENT_SIZE];
    bool was_seen = *recent == hash;

    *recent = hash;
    return was_seen;
}

static bool has_room(void)
{
    return sum_count < MAX_SUMS && xp_journal_size(&xp_run.journal) < MAX_JOURNAL_BYTES;
}

static bool has_room_for(uint64_t hash)
{
    return has_room() && (sum_count < MAX_SINGLE_SUMS || was_seen_recently(hash));
}

static void define(sum_t *sum, const xp_pending_call_t *call, const description_t *description)
{
    sum_count++;
    sum->key = ++xp_run.last_key;
    xp_stack_record(EG(current_execute_data), NULL);
    XP_JOURNAL(&xp_run.journal, XP_EVENT_CALL, sum->key, call->start_us, call->kind,
               description->is_prepared, true);
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        xp_journal_bytes(&xp_run.journal, description->texts[i], strlen(description->texts[i]),
                         XP_EVENT_MAX_SIZE);
    }
    if (call->is_compared) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_COMPARED, sum->key);
    }
}

static void write_figures(const sum_t *sum)
{
    XP_JOURNAL(&xp_run.journal, XP_EVENT_SUM, sum->key, sum->count, sum->time_us, sum->failures,
               sum->repeats, sum->hits, sum->misses);
}

/* The call's entry. If that is empty, only its hash is set. */
static sum_t *find(const xp_pending_call_t *call, const description_t *description, uint64_t stack)
{
    uint64_t hash = hash_of_group(call->kind, description->texts,
                                  stack + description->is_prepared + (call->is_compared ? 2U : 0));
    size_t index = hash % TABLE_SIZE;

    while (sums.table[index].key != 0 && sums.table[index].hash != hash) {
        index = (index + 1) % TABLE_SIZE;
    }
    sums.table[index].hash = hash;
    return &sums.table[index];
}

void xp_sums_add(xp_pending_call_t *call)
{
    description_t description = describe(call);
    uint64_t stack = xp_stack_hash(EG(current_execute_data));
    sum_t *sum = find(call, &description, stack);

    if (sum->key == 0 && !has_room_for(sum->hash)) {
        if (xp_call_kinds[call->kind].grouping != XP_BY_SUBJECT) {
            return;
        }
        /* Keys that are names have no common pattern, but their loop must still be counted. */
        description.texts[SUBJECT] = "*";
        sum = find(call, &description, stack);
    }
    if (sum->key == 0) {
        if (!has_room()) {
            return;
        }
        define(sum, call, &description);
    }
    call->sum = (uint32_t)(sum - sums.table) + 1;
    if (!call->is_compared) {
        call->is_repeat = was_seen_recently(xp_hash_text(description.texts[SUBJECT], sum->hash));
    }
    sum->repeats += call->is_repeat;
    sum->count++;

    /* At each power of two, so that a worker that is killed leaves at least half of the count. */
    if ((sum->count & (sum->count - 1)) == 0 && xp_run_has_room()) {
        write_figures(sum);
        xp_journal_publish(&xp_run.journal);
    }
}

void xp_sums_lengthen(xp_pending_call_t *call, uint64_t more_us, const xp_outcome_t *outcome)
{
    if (call->sum != 0) {
        sum_t *sum = &sums.table[call->sum - 1];
        bool has_failed = outcome->error != NULL || outcome->status >= 500;

        sum->time_us += more_us;
        sum->failures += has_failed && !call->has_failed;
        sum->hits += outcome->hits - call->hits;
        sum->misses += outcome->misses - call->misses;
        call->has_failed |= has_failed;
        call->hits = outcome->hits;
        call->misses = outcome->misses;
    }
}

void xp_sums_remove(xp_pending_call_t *call)
{
    if (call->sum != 0) {
        sum_t *sum = &sums.table[call->sum - 1];

        sum->count--;
        sum->time_us -= call->counted_us;
        sum->failures -= call->has_failed;
        sum->repeats -= call->is_repeat;
        sum->hits -= call->hits;
        sum->misses -= call->misses;
        call->sum = 0;
    }
}

void xp_sums_end(void)
{
    if (sum_count == 0) {
        return;
    }
    for (size_t i = 0; i < TABLE_SIZE; i++) {
        if (sums.table[i].key != 0) {
            write_figures(&sums.table[i]);
        }
    }
    memset(&sums, 0, sizeof sums);
    sum_count = 0;
}
