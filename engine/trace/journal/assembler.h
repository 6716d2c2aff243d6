/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_ASSEMBLER_H
#define XP_TRACE_JOURNAL_ASSEMBLER_H

#include "engine/shm/segment.h"
#include "engine/trace/journal/event.h"

/**
 * Gathers each request's chunks from the ring, and from the slots of dead workers, until it has
 * them all or no more can come. It holds at most XP_ASSEMBLER_BYTES, and half as much again for
 * jobs that are still running. It counts what it drops.
 * The caller lets one thread in at a time.
 */
typedef struct xp_assembler_t xp_assembler_t;

#define XP_ASSEMBLER_BYTES (64 * XP_MIB)

/** A request's chunks, for xp_record_decode(). */
typedef struct xp_trace_chunks_t {
    struct xp_trace_chunks_t *next;
    xp_chunk_t *chunks;
    uint64_t last_us; /* when the latest chunk came, or its worker was found dead */
} xp_trace_chunks_t;

/** @return NULL when out of memory */
xp_assembler_t *xp_assembler_create(xp_segment_t *segment);

/** Puts whatever was not taken back into the ring, for the next collector. */
void xp_assembler_destroy(xp_assembler_t *assembler);

/** Take in what has been written since. Never waits. */
void xp_assembler_drain(xp_assembler_t *assembler, uint64_t now_ns);

/** Whether chunks come so fast that a ring drained at the usual pace could fill. */
bool xp_assembler_is_flooded(const xp_assembler_t *assembler);

/** The memory that the finished requests hold. */
size_t xp_assembler_finished_bytes(const xp_assembler_t *assembler);

/** The finished requests, oldest first. */
xp_trace_chunks_t *xp_assembler_take(xp_assembler_t *assembler);

/** Free a request, which no longer counts as lost if the collector dies. Needs no lock. */
void xp_assembler_release(xp_assembler_t *assembler, xp_trace_chunks_t *chunks);

/** The chunks of an unfinished request, or NULL. They last until the next drain. */
const xp_chunk_t *xp_assembler_peek(const xp_assembler_t *assembler, const xp_trace_id_t *id);

/** Insert a chunk in its place. @return false, leaving it out, if the list already has it */
bool xp_chunk_insert(xp_chunk_t **chunks, xp_chunk_t *chunk);

#endif
