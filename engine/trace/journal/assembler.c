/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/assembler.h"

#include <stdlib.h>
#include <string.h>

#include "engine/redact/redact.h"
#include "engine/trace/journal/slots.h"

#define BUCKETS 4096
#define MAX_CHUNKS 1024
#define MAX_REQUEST_BYTES (8 * XP_MIB)
#define SWEEP_PERIOD_US 250000

/* This much in one drain, a sixteenth of the ring, counts as a flood for a while. */
#define FLOOD_BYTES (256 * XP_KIB)
#define FLOOD_US 1000000

/* How long to wait for chunks when no slot says that more are coming. */
#define PATIENCE_AFTER_HTTPD_US 1200000
#define PATIENCE_BEFORE_HTTPD_US 10000000

/* Frees the slots of dead workers whose death cannot be seen from here. */
#define MAX_SLOT_AGE_US (UINT64_C(6) * 3600 * 1000000)
#define MAX_UNSEALED_SWEEPS 4

typedef struct request_t {
    xp_trace_chunks_t chunks; /* first, so that freeing it frees the request */
    struct request_t *next_in_bucket;
    struct request_t *next_changed;
    bool is_changed;
    bool is_job;
    uint64_t alive_us;
    size_t bytes;
    size_t backlog_bytes; /* its part of the assembler's; 0 until it is finished and kept */
    size_t chunk_count;
    xp_trace_id_t id;
} request_t;

struct xp_assembler_t {
    xp_segment_t *segment;
    uint64_t self;
    uint64_t now_us;
    uint64_t swept_us;
    uint64_t flooded_until_us;
    size_t drained_bytes;
    size_t unfinished_bytes[2]; /* by is_job, so that long jobs cannot crowd out requests */
    size_t finished_bytes;
    _Atomic size_t backlog_bytes; /* of finished requests, with those taken and not yet released */
    uint32_t unfinished_count;
    uint32_t finished_count;
    request_t *changed; /* in this drain, newest first */
    xp_trace_chunks_t *finished;
    xp_trace_chunks_t **finished_end;
    xp_ring_reader_t reader;
    request_t *buckets[BUCKETS];
    uint8_t unsealed_sweeps[XP_SLOT_COUNT];
    unsigned char record[sizeof(xp_chunk_header_t) + XP_CHUNK_MAX_SIZE];
};

/* A password in it may be found out later, and the ring's copy cannot be corrected then. */
static bool is_from_running_php(const void *record, size_t length)
{
    xp_chunk_header_t header = {0};

    memcpy(&header, record, length < sizeof header ? length : sizeof header);
    return header.run != XP_RUN_HTTPD && !(header.flags & XP_CHUNK_LAST);
}

xp_assembler_t *xp_assembler_create(xp_segment_t *segment)
{
    xp_assembler_t *assembler = calloc(1, sizeof *assembler);

    if (assembler) {
        assembler->segment = segment;
        assembler->self = xp_slot_owner_self();
        assembler->finished_end = &assembler->finished;
        assembler->reader.buffer = assembler->record;
        assembler->reader.buffer_size = sizeof assembler->record;
        assembler->reader.must_erase = is_from_running_php;
        /* What the last collector had in hand, if it was killed. */
        xp_count(segment, XP_COUNTER_UNSTORED_TRACES, atomic_exchange(&segment->store.waiting, 0));
    }
    return assembler;
}

static size_t bucket_of(const xp_trace_id_t *id)
{
    return (id->bytes[XP_TRACE_ID_BYTES - 1] * 256U + id->bytes[XP_TRACE_ID_BYTES - 2]) % BUCKETS;
}

static request_t *find(const xp_assembler_t *assembler, const xp_trace_id_t *id)
{
    request_t *request = assembler->buckets[bucket_of(id)];

    while (request && memcmp(&request->id, id, sizeof *id) != 0) {
        request = request->next_in_bucket;
    }
    return request;
}

static request_t *find_or_add(xp_assembler_t *assembler, const xp_trace_id_t *id)
{
    request_t *request = find(assembler, id);

    if (!request && (request = calloc(1, sizeof *request)) != NULL) {
        assembler->segment->store.waiting++;
        assembler->unfinished_count++;
        request->id = *id;
        request->next_in_bucket = assembler->buckets[bucket_of(id)];
        assembler->buckets[bucket_of(id)] = request;
    }
    return request;
}

/* httpd's journal comes first, then PHP's in the order in which they began. */
static int compare_chunks(const xp_chunk_header_t *a, const xp_chunk_header_t *b)
{
    if ((a->run == XP_RUN_HTTPD) != (b->run == XP_RUN_HTTPD)) {
        return a->run == XP_RUN_HTTPD ? -1 : 1;
    }
    if (a->run == b->run) {
        return (a->sequence > b->sequence) - (a->sequence < b->sequence);
    }
    return a->start_us < b->start_us || (a->start_us == b->start_us && a->run < b->run) ? -1 : 1;
}

bool xp_chunk_insert(xp_chunk_t **chunks, xp_chunk_t *chunk)
{
    while (*chunks && compare_chunks(&(*chunks)->header, &chunk->header) < 0) {
        chunks = &(*chunks)->next;
    }
    if (*chunks && compare_chunks(&(*chunks)->header, &chunk->header) == 0) {
        /* Its worker died after sending it, before the slot said so. */
        (*chunks)->header.flags |= chunk->header.flags;
        return false;
    }
    chunk->next = *chunks;
    *chunks = chunk;
    return true;
}

/*
 * A writer sends a chunk again with stars over a secret. After a change of collector the versions
 * may come in any order, so the stars of each are kept.
 * @return false if no version of the chunk has come before
 */
static bool merge_correction(const xp_assembler_t *assembler, const xp_chunk_header_t *header,
                             const unsigned char *events, size_t length)
{
    const request_t *request = find(assembler, &header->id);
    xp_chunk_t *chunk = request ? request->chunks.chunks : NULL;

    while (chunk && compare_chunks(&chunk->header, header) != 0) {
        chunk = chunk->next;
    }
    if (!chunk || chunk->length != length || chunk->header.flags != header->flags) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        chunk->events[i] = events[i] == XP_OVERWRITTEN ? XP_OVERWRITTEN : chunk->events[i];
    }
    return true;
}

static void add_chunk(xp_assembler_t *assembler, const xp_chunk_header_t *header,
                      const void *events, size_t length)
{
    if (merge_correction(assembler, header, events, length)) {
        return;
    }
    size_t size = sizeof(xp_chunk_t) + length;
    size_t cost = size + sizeof(request_t);
    bool is_job = header->flags & XP_CHUNK_JOB;
    bool fits = assembler->unfinished_bytes[is_job] + cost <= XP_ASSEMBLER_BYTES / 2;
    xp_chunk_t *chunk = fits ? malloc(size) : NULL;
    request_t *request = chunk ? find_or_add(assembler, &header->id) : NULL;

    if (!request || request->chunk_count >= MAX_CHUNKS || request->bytes > MAX_REQUEST_BYTES) {
        xp_count(assembler->segment, XP_COUNTER_TRACE_RECORDS, 1);
        free(chunk);
        return;
    }
    *chunk = (xp_chunk_t){.length = length, .header = *header};
    memcpy(chunk->events, events, length);
    if (xp_chunk_insert(&request->chunks.chunks, chunk)) {
        request->is_job = request->chunk_count++ == 0 ? is_job : request->is_job;
        request->bytes += cost;
        assembler->unfinished_bytes[request->is_job] += cost;
    } else {
        free(chunk);
    }
    request->alive_us = request->chunks.last_us = assembler->now_us;
    if (!request->is_changed) {
        request->is_changed = true;
        request->next_changed = assembler->changed;
        assembler->changed = request;
    }
}

static void add_record(void *context, const void *record, size_t length)
{
    xp_assembler_t *assembler = context;
    xp_chunk_header_t header;

    assembler->drained_bytes += length;
    if (length >= sizeof header) {
        memcpy(&header, record, sizeof header);
        add_chunk(assembler, &header, (const char *)record + sizeof header, length - sizeof header);
    }
}

typedef struct {
    bool httpd_ended;
    bool all_ended;
    bool keep;
} progress_t;

static progress_t progress_of(const request_t *request)
{
    progress_t progress = {.all_ended = true};
    size_t expected_runs = 0;
    size_t runs = 0;

    for (const xp_chunk_t *chunk = request->chunks.chunks; chunk; chunk = chunk->next) {
        const xp_chunk_header_t *header = &chunk->header;
        bool is_last = header->flags & XP_CHUNK_LAST;

        progress.keep |= (header->flags & (XP_CHUNK_KEEP | XP_CHUNK_SELECTED | XP_CHUNK_DIED)) != 0;
        if (chunk->next && chunk->next->header.run == header->run) {
            continue;
        }
        progress.all_ended &= is_last;
        if (header->run == XP_RUN_HTTPD) {
            progress.httpd_ended = is_last;
            expected_runs = header->php_runs;
        } else {
            runs++;
        }
    }
    progress.all_ended &= request->is_job || (progress.httpd_ended && runs >= expected_runs);
    return progress;
}

void xp_assembler_release(xp_assembler_t *assembler, xp_trace_chunks_t *chunks)
{
    assembler->segment->store.waiting--;
    assembler->backlog_bytes -= ((const request_t *)chunks)->backlog_bytes;
    for (xp_chunk_t *chunk = chunks->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    free(chunks);
}

static void finish(xp_assembler_t *assembler, request_t *request, bool keep)
{
    request_t **link = &assembler->buckets[bucket_of(&request->id)];

    while (*link != request) {
        link = &(*link)->next_in_bucket;
    }
    *link = request->next_in_bucket;
    assembler->unfinished_bytes[request->is_job] -= request->bytes;
    assembler->unfinished_count--;

    bool fits = assembler->backlog_bytes + request->bytes <= XP_ASSEMBLER_BYTES / 2;
    if (!keep || !fits) {
        xp_count(assembler->segment, XP_COUNTER_TRACE_BACKLOG, keep);
        xp_assembler_release(assembler, &request->chunks);
        return;
    }
    request->backlog_bytes = request->bytes;
    assembler->backlog_bytes += request->bytes;
    assembler->finished_bytes += request->bytes;
    assembler->finished_count++;
    *assembler->finished_end = &request->chunks;
    assembler->finished_end = &request->chunks.next;
}

static void finish_changed(xp_assembler_t *assembler)
{
    request_t *oldest_first = NULL;

    for (request_t *request = assembler->changed, *next; request; request = next) {
        next = request->next_changed;
        request->next_changed = oldest_first;
        oldest_first = request;
    }
    assembler->changed = NULL;
    for (request_t *request = oldest_first, *next; request; request = next) {
        progress_t progress = progress_of(request);

        next = request->next_changed;
        request->is_changed = false;
        if (progress.all_ended) {
            finish(assembler, request, progress.keep);
        }
    }
}

static void finish_abandoned(xp_assembler_t *assembler)
{
    for (size_t i = 0; assembler->unfinished_count > 0 && i < BUCKETS; i++) {
        for (request_t *request = assembler->buckets[i], *next; request; request = next) {
            progress_t progress = progress_of(request);

            next = request->next_in_bucket;
            if (assembler->now_us - request->alive_us >
                (progress.httpd_ended ? PATIENCE_AFTER_HTTPD_US : PATIENCE_BEFORE_HTTPD_US)) {
                finish(assembler, request, progress.keep || !progress.httpd_ended);
            }
        }
    }
}

static void read_ring(xp_assembler_t *assembler)
{
    xp_ring_t ring = xp_trace_ring(assembler->segment);

    xp_ring_drain(&ring, &assembler->reader, assembler->now_us * XP_NS_PER_US, add_record,
                  assembler);
    if (assembler->reader.lost > 0) {
        xp_count(assembler->segment, XP_COUNTER_TRACE_RECORDS, assembler->reader.lost);
        assembler->reader.lost = 0;
    }
}

static void salvage(xp_assembler_t *assembler, size_t index, uint64_t owner)
{
    unsigned char events[XP_PHP_SLOT_SIZE];
    xp_slot_view_t view;

    /* What it sent is whole, and so better than the slot's copy of the same chunk. */
    read_ring(assembler);
    if (xp_slot_read(&view, events, assembler->segment, index) == XP_SLOT_IN_USE &&
        view.owner == owner) {
        view.header.flags |= XP_CHUNK_LAST | XP_CHUNK_DIED;
        add_chunk(assembler, &view.header, events, view.length);
    }
    xp_slot_evict(assembler->segment, index, owner);
}

static void sweep_slot(xp_assembler_t *assembler, size_t index)
{
    xp_slot_view_t view;
    xp_slot_state_t state = xp_slot_read(&view, NULL, assembler->segment, index);

    if (state == XP_SLOT_UNSEALED && ++assembler->unsealed_sweeps[index] < MAX_UNSEALED_SWEEPS) {
        return;
    }
    assembler->unsealed_sweeps[index] = 0;
    if (state == XP_SLOT_UNSEALED) {
        xp_slot_evict(assembler->segment, index, view.owner);
    }
    if (state != XP_SLOT_IN_USE) {
        return;
    }
    request_t *request = find(assembler, &view.header.id);
    bool is_foreign = view.owner >> 32 != assembler->self >> 32;

    if (xp_slot_owner_is_dead(view.owner, assembler->self) ||
        (is_foreign && view.header.start_us + MAX_SLOT_AGE_US < assembler->now_us)) {
        salvage(assembler, index, view.owner);
    } else if (request) {
        request->alive_us = assembler->now_us;
    }
}

void xp_assembler_drain(xp_assembler_t *assembler, uint64_t now_ns)
{
    assembler->now_us = now_ns / XP_NS_PER_US;
    assembler->drained_bytes = 0;
    read_ring(assembler);
    finish_changed(assembler);
    if (assembler->drained_bytes >= FLOOD_BYTES) {
        assembler->flooded_until_us = assembler->now_us + FLOOD_US;
    }
    if (assembler->now_us - assembler->swept_us >= SWEEP_PERIOD_US) {
        assembler->swept_us = assembler->now_us;
        for (size_t i = 0; (i = xp_slot_next_taken(assembler->segment, i)) < XP_SLOT_COUNT; i++) {
            sweep_slot(assembler, i);
        }
        /* A journal that freed its slot during the sweep had sent its last chunk before. */
        read_ring(assembler);
        finish_changed(assembler);
        finish_abandoned(assembler);
    }
}

bool xp_assembler_is_flooded(const xp_assembler_t *assembler)
{
    return assembler->now_us < assembler->flooded_until_us;
}

size_t xp_assembler_finished_bytes(const xp_assembler_t *assembler)
{
    return assembler->finished_bytes;
}

xp_trace_chunks_t *xp_assembler_take(xp_assembler_t *assembler)
{
    xp_trace_chunks_t *finished = assembler->finished;

    assembler->finished = NULL;
    assembler->finished_end = &assembler->finished;
    assembler->finished_bytes = 0;
    /* Set anew, so that a scribble on it heals. */
    assembler->segment->store.waiting = assembler->unfinished_count + assembler->finished_count;
    assembler->finished_count = 0;
    return finished;
}

const xp_chunk_t *xp_assembler_peek(const xp_assembler_t *assembler, const xp_trace_id_t *id)
{
    const request_t *request = find(assembler, id);

    return request ? request->chunks.chunks : NULL;
}

static void hand_on(xp_assembler_t *assembler, xp_trace_chunks_t *chunks)
{
    xp_segment_t *segment = assembler->segment;
    xp_ring_t ring = xp_trace_ring(segment);

    for (const xp_chunk_t *chunk = chunks->chunks; chunk; chunk = chunk->next) {
        if (!xp_ring_push(&ring, &chunk->header, sizeof chunk->header, chunk->events,
                          chunk->length)) {
            xp_count(segment, XP_COUNTER_TRACE_RECORDS, 1);
        }
    }
    xp_assembler_release(assembler, chunks);
}

void xp_assembler_destroy(xp_assembler_t *assembler)
{
    for (xp_trace_chunks_t *chunks = xp_assembler_take(assembler), *next; chunks; chunks = next) {
        next = chunks->next;
        hand_on(assembler, chunks);
    }
    for (size_t i = 0; i < BUCKETS; i++) {
        for (request_t *request = assembler->buckets[i], *next; request; request = next) {
            next = request->next_in_bucket;
            hand_on(assembler, &request->chunks);
        }
    }
    free(assembler);
}
