/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A queue of records that many processes write and one thread reads. Any writer may be killed or
 * stopped at any instruction, so no writer ever waits for another, and the reader trusts nothing.
 *
 * TERMS
 *
 * A position counts bytes since the ring was empty, and never wraps; the byte at position P is
 * stored at P % capacity. The head is the next position that a writer will reserve. The tail is
 * the position below which all space is free. The ring is full when a record would move the head
 * more than the capacity past the tail.
 *
 * LAYOUT
 *
 *     region:  | head, salt (64 bytes) | tail (64 bytes) | records ... |
 *     record:  | stamp (8) | length (4) | checksum (4) | bytes, padded to a multiple of 16 |
 *
 * The first 16 bytes of a record are its header. The capacity is a multiple of 16 too, so a header
 * never straddles the end of the ring, though the bytes after it may.
 *
 * The stamp is (position + state) ^ salt. A header left by an earlier lap has another position,
 * so it is never taken for a current one, and nothing needs to be cleared. The salt is random, so
 * that a visitor's text in a record cannot be made to look like a header.
 *
 * A WRITE
 *
 * 1. Move the head past the record, by compare-and-swap. That space now belongs to this writer.
 * 2. Store the length, then a stamp with the state RESERVED.
 * 3. Copy the bytes in, and store their checksum.
 * 4. Store a stamp with the state WRITTEN.
 *
 * A READ
 *
 * The reader walks from the tail to the head, and acts on the state that it finds:
 *
 * - WRITTEN: stamp it DELIVERED, copy it out, and deliver the copy if its checksum is right.
 * - DELIVERED: an earlier walk took it. Step over it.
 * - RESERVED: its writer is between steps 2 and 4. Step over it, by its length.
 * - No valid stamp: its writer is between steps 1 and 2, or the header was overwritten. The length
 *   is unknown, so look at every 16th byte for the next valid stamp.
 *
 * An unfinished record therefore delays no other, but the tail cannot pass it. The reader waits
 * XP_RING_PATIENCE_NS for its writer, or less if the ring is filling up, then counts it as lost
 * and moves the tail on. If that writer was only slow, it may later write over newer records.
 * Their checksums then fail, and they are counted as lost too.
 */
#include "engine/shm/ring.h"

#include <stdatomic.h>
#include <string.h>

#include "engine/base/hash.h"

struct xp_ring_shared {
    _Alignas(64) _Atomic uint64_t head; /* The next position to reserve. */
    _Atomic uint64_t salt;              /* Keeps visitors' text from passing for a header. */
    _Alignas(64) _Atomic uint64_t tail; /* Everything below this is free. */
};

typedef struct {
    _Atomic uint64_t stamp;
    _Atomic uint32_t length;
    _Atomic uint32_t checksum;
} header_t;

typedef enum {
    STATE_RESERVED,
    STATE_WRITTEN,
    STATE_DELIVERED,
    STATE_UNKNOWN,
} state_t;

#define GRAIN sizeof(header_t)

_Static_assert(sizeof(struct xp_ring_shared) == XP_RING_OVERHEAD, "the overhead is published");

xp_ring_t xp_ring_at(void *region, size_t size)
{
    return (xp_ring_t){
        .shared = region,
        .bytes = (unsigned char *)region + XP_RING_OVERHEAD,
        .capacity = (size - XP_RING_OVERHEAD) / GRAIN * GRAIN,
    };
}

size_t xp_ring_max_record(const xp_ring_t *ring)
{
    return ring->capacity / 4;
}

static uint64_t round_up(uint64_t value)
{
    return (value + GRAIN - 1) / GRAIN * GRAIN;
}

static header_t *header_at(const xp_ring_t *ring, uint64_t position)
{
    return (header_t *)(ring->bytes + position % ring->capacity);
}

static uint64_t stamp_of(uint64_t salt, uint64_t position, state_t state)
{
    return (position + state) ^ salt;
}

static uint64_t salt_of(const xp_ring_t *ring)
{
    uint64_t salt = atomic_load_explicit(&ring->shared->salt, memory_order_relaxed);
    if (salt != 0) {
        return salt;
    }
    /* Address-space randomisation is the entropy that needs no system call. */
    const void *addresses[] = {ring->shared, &salt};
    uint64_t fresh = xp_hash_bytes(addresses, sizeof addresses, 0) | (1ULL << 63);
    return atomic_compare_exchange_strong(&ring->shared->salt, &salt, fresh) ? fresh : salt;
}

/* How many of `length` bytes at `offset` lie before the end of the ring. */
static size_t before_end(const xp_ring_t *ring, size_t offset, size_t length)
{
    return length < ring->capacity - offset ? length : ring->capacity - offset;
}

static void copy_in(const xp_ring_t *ring, uint64_t position, const void *from, size_t length)
{
    if (length == 0) {
        return;
    }
    size_t offset = position % ring->capacity;
    size_t first = before_end(ring, offset, length);
    memcpy(ring->bytes + offset, from, first);
    memcpy(ring->bytes, (const unsigned char *)from + first, length - first);
}

static uint32_t checksum_of(const void *first, size_t first_length, const void *rest,
                            size_t rest_length)
{
    uint64_t sum = xp_hash_bytes(first, first_length, 0);
    return (uint32_t)(rest_length > 0 ? sum + 31 * xp_hash_bytes(rest, rest_length, 0) : sum);
}

static bool reserve(uint64_t *position, const xp_ring_t *ring, uint64_t size)
{
    for (;;) {
        /* The tail comes first, so that it is never ahead of the head that it is compared with. */
        uint64_t tail = atomic_load_explicit(&ring->shared->tail, memory_order_acquire);
        uint64_t head = atomic_load_explicit(&ring->shared->head, memory_order_relaxed);
        *position = round_up(head);
        if (*position - tail > ring->capacity - size) {
            if (tail == atomic_load_explicit(&ring->shared->tail, memory_order_relaxed)) {
                return false;
            }
        } else if (atomic_compare_exchange_weak(&ring->shared->head, &head, *position + size)) {
            return true;
        }
    }
}

bool xp_ring_push(const xp_ring_t *ring, const void *head, size_t head_length, const void *body,
                  size_t body_length)
{
    size_t limit = xp_ring_max_record(ring);
    size_t length = head_length + body_length;
    uint64_t salt = salt_of(ring);
    uint64_t position;

    if (head_length > limit || body_length > limit - head_length ||
        !reserve(&position, ring, GRAIN + round_up(length))) {
        return false;
    }
    header_t *header = header_at(ring, position);
    atomic_store_explicit(&header->length, (uint32_t)length, memory_order_relaxed);
    atomic_store_explicit(&header->stamp, stamp_of(salt, position, STATE_RESERVED),
                          memory_order_release);

    copy_in(ring, position + GRAIN, head, head_length);
    copy_in(ring, position + GRAIN + head_length, body, body_length);

    size_t offset = (position + GRAIN) % ring->capacity;
    size_t first = before_end(ring, offset, length);
    atomic_store_explicit(&header->checksum,
                          checksum_of(ring->bytes + offset, first, ring->bytes, length - first),
                          memory_order_relaxed);
    atomic_store_explicit(&header->stamp, stamp_of(salt, position, STATE_WRITTEN),
                          memory_order_release);
    return true;
}

/* One pass of the reader from the tail to the head. */
typedef struct {
    const xp_ring_t *ring;
    xp_ring_reader_t *reader;
    uint64_t salt;
    uint64_t head;
} pass_t;

/*
 * While it searches for a header, the reader looks at bytes that a writer may be filling. Such a
 * read only ever says "no header here", so the race is harmless.
 */
__attribute__((no_sanitize("thread"))) static bool looks_like_header(const pass_t *pass,
                                                                     uint64_t position)
{
    uint64_t stamp = *(const volatile uint64_t *)header_at(pass->ring, position);
    return (stamp ^ pass->salt) - position < STATE_UNKNOWN;
}

/* Finds the state of what lies at `position`, and where the next record may start. */
static state_t inspect(uint64_t *next, size_t *length, const pass_t *pass, uint64_t position)
{
    header_t *header = header_at(pass->ring, position);

    if (looks_like_header(pass, position)) {
        uint64_t stamp = atomic_load_explicit(&header->stamp, memory_order_acquire);
        uint64_t state = (stamp ^ pass->salt) - position;
        *length = atomic_load_explicit(&header->length, memory_order_relaxed);
        *next = position + GRAIN + round_up(*length);
        if (state < STATE_UNKNOWN && *next - position <= pass->head - position) {
            return (state_t)state;
        }
    }
    *next = position + GRAIN;
    while (*next != pass->head && !looks_like_header(pass, *next)) {
        *next += GRAIN;
    }
    return STATE_UNKNOWN;
}

/* Copies a written record to the reader's buffer. It is never looked at again. */
static bool take(const pass_t *pass, uint64_t position, size_t length)
{
    const xp_ring_t *ring = pass->ring;
    header_t *header = header_at(ring, position);
    unsigned char *buffer = pass->reader->buffer;

    atomic_store_explicit(&header->stamp, stamp_of(pass->salt, position, STATE_DELIVERED),
                          memory_order_relaxed);
    if (length > pass->reader->buffer_size) {
        return false;
    }
    size_t offset = (position + GRAIN) % ring->capacity;
    size_t first = before_end(ring, offset, length);
    memcpy(buffer, ring->bytes + offset, first);
    memcpy(buffer + first, ring->bytes, length - first);
    if (pass->reader->must_erase && pass->reader->must_erase(buffer, length)) {
        memset(ring->bytes + offset, 0, first);
        memset(ring->bytes, 0, length - first);
    }
    return checksum_of(buffer, first, buffer + first, length - first) ==
           atomic_load_explicit(&header->checksum, memory_order_relaxed);
}

static void watch(xp_ring_watch_t *watched, uint64_t head, uint64_t now_ns, uint64_t patience_ns)
{
    if (watched->since_ns == 0 || now_ns - watched->since_ns >= patience_ns) {
        *watched = (xp_ring_watch_t){watched->head, head, now_ns};
    }
}

/*
 * A dead writer looks like a slow one. Giving up on a slow one costs its record, and waiting for a
 * dead one costs every record once the ring is full, so patience ends with the room.
 */
static bool is_abandoned(const pass_t *pass, uint64_t position)
{
    bool is_crowded = pass->head - position > pass->ring->capacity / 2;

    return position < pass->reader->usual.overdue_below ||
           (is_crowded && position < pass->reader->crowded.overdue_below);
}

/* Empties a ring whose counters make no sense. Its new positions lie beyond any in use. */
static void restart(const xp_ring_t *ring, xp_ring_reader_t *reader, uint64_t now_ns)
{
    uint64_t position = round_up(xp_hash_bytes(&now_ns, sizeof now_ns, 0) >> 2);

    atomic_store(&ring->shared->head, position);
    atomic_store(&ring->shared->tail, position);
    reader->usual = reader->crowded = (xp_ring_watch_t){0};
    reader->lost++;
}

size_t xp_ring_drain(const xp_ring_t *ring, xp_ring_reader_t *reader, uint64_t now_ns,
                     xp_ring_visit_fn *visit, void *context)
{
    uint64_t tail = atomic_load_explicit(&ring->shared->tail, memory_order_relaxed);
    pass_t pass = {ring, reader, salt_of(ring), atomic_load(&ring->shared->head)};
    size_t delivered = 0;

    if (pass.head - tail > ring->capacity || (pass.head | tail) % GRAIN != 0 || tail >> 63) {
        restart(ring, reader, now_ns);
        return 0;
    }
    watch(&reader->usual, pass.head, now_ns, XP_RING_PATIENCE_NS);
    watch(&reader->crowded, pass.head, now_ns, XP_RING_CROWDED_PATIENCE_NS);

    for (uint64_t position = tail, next; position != pass.head; position = next) {
        size_t length = 0;
        state_t state = inspect(&next, &length, &pass, position);
        bool unfinished = state == STATE_RESERVED || state == STATE_UNKNOWN;

        if (state == STATE_WRITTEN && take(&pass, position, length)) {
            visit(context, reader->buffer, length);
            delivered++;
        } else if (state == STATE_WRITTEN) {
            reader->lost++;
        }
        if (position == tail && (!unfinished || is_abandoned(&pass, position))) {
            reader->lost += unfinished;
            tail = next;
        }
    }
    atomic_store_explicit(&ring->shared->tail, tail, memory_order_release);
    return delivered;
}
