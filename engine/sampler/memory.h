/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_MEMORY_H
#define XP_SAMPLER_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define XP_MEMORY_PAGES 256
#define XP_MEMORY_BLOCKS 16
#define XP_MEMORY_BLOCK_SIZE 512

/**
 * Reads this process's memory at addresses that may be wrong. The kernel is first asked whether
 * each page is readable, so a bad address fails the read and raises no signal. Its answers are
 * cached, so reset the reader before each stack. Async-signal-safe; errno is not preserved.
 */
typedef struct {
    bool foreign;
    int pid;
    uintptr_t lasting_low, lasting_high; /**< The caller may name a range that is always mapped. */
    uintptr_t pages[XP_MEMORY_PAGES];
    uintptr_t block_addresses[XP_MEMORY_BLOCKS];
    unsigned char blocks[XP_MEMORY_BLOCKS][XP_MEMORY_BLOCK_SIZE];
} xp_memory_t;

/**
 * @param foreign  the data belongs to another thread, which may unmap it between a check and a
 *                 read. The kernel then does the copying.
 */
void xp_memory_reset(xp_memory_t *memory, bool foreign);

/** Whether the kernel lets this process make foreign reads. Ask first, and not in a handler. */
bool xp_memory_allows_foreign(void);

/** Whether these bytes are readable now: for code and tables, which stay mapped. */
bool xp_memory_check(xp_memory_t *memory, uintptr_t address, size_t length);

bool xp_memory_read(void *out, xp_memory_t *memory, uintptr_t address, size_t length);

static inline bool xp_memory_word(uintptr_t *out, xp_memory_t *memory, uintptr_t address)
{
    return xp_memory_read(out, memory, address, sizeof(*out));
}

/** The one place where the sampler turns a number into a pointer. */
static inline void *xp_pointer(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

#endif
