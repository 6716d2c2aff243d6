/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "engine/sampler/seccomp.h"

#define PAGE_BYTES ((uintptr_t)4096)
#define KERNEL_SIGSET_BYTES 8

void xp_memory_reset(xp_memory_t *memory, bool foreign)
{
    memory->foreign = foreign;
    memory->pid = foreign ? getpid() : 0;
    memory->lasting_low = memory->lasting_high = 0;
    memset(memory->pages, 0, sizeof(memory->pages));
    memset(memory->block_addresses, 0, sizeof(memory->block_addresses));
}

bool xp_memory_allows_foreign(void)
{
    static xp_seccomp_verdict_t verdict;
    char bytes[2] = {0};
    struct iovec to = {&bytes[0], 1};
    struct iovec from = {&bytes[1], 1};

    return xp_seccomp_spares(&verdict, SYS_process_vm_readv) &&
           syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL) == 1;
}

static bool is_plausible(uintptr_t address, size_t length)
{
    return address >= PAGE_BYTES && length < UINTPTR_MAX - PAGE_BYTES &&
           address < UINTPTR_MAX - PAGE_BYTES - length;
}

/*
 * The cheapest test of a page: rt_sigprocmask fails with EFAULT if it cannot read the mask, and
 * otherwise with EINVAL for the invalid `how`.
 */
static bool kernel_can_read(uintptr_t page)
{
    return syscall(SYS_rt_sigprocmask, ~0, page, NULL, KERNEL_SIGSET_BYTES) < 0 && errno == EINVAL;
}

bool xp_memory_check(xp_memory_t *memory, uintptr_t address, size_t length)
{
    if (!is_plausible(address, length)) {
        return false;
    }
    for (uintptr_t page = address & ~(PAGE_BYTES - 1); page < address + length;
         page += PAGE_BYTES) {
        uintptr_t *known = &memory->pages[(page / PAGE_BYTES) % XP_MEMORY_PAGES];

        if (*known != page) {
            if (!kernel_can_read(page)) {
                return false;
            }
            *known = page;
        }
    }
    return true;
}

/* Not memcpy: a sanitizer would object to reads of other frames' padding and of freed blocks. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static void
copy_unchecked(unsigned char *out, uintptr_t address, size_t length)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word_t;
    size_t done = 0;

    for (; length - done >= sizeof(loose_word_t); done += sizeof(loose_word_t)) {
        *(loose_word_t *)(out + done) = *(const volatile loose_word_t *)xp_pointer(address + done);
    }
    for (; done < length; done++) {
        out[done] = *(const volatile unsigned char *)xp_pointer(address + done);
    }
}

static const unsigned char *fetch_block(xp_memory_t *memory, uintptr_t address)
{
    size_t index = (address / XP_MEMORY_BLOCK_SIZE) % XP_MEMORY_BLOCKS;
    struct iovec to = {memory->blocks[index], XP_MEMORY_BLOCK_SIZE};
    struct iovec from = {xp_pointer(address), XP_MEMORY_BLOCK_SIZE};

    if (memory->block_addresses[index] != address) {
        memory->block_addresses[index] = 0;
        if (syscall(SYS_process_vm_readv, memory->pid, &to, 1UL, &from, 1UL, 0UL) !=
            XP_MEMORY_BLOCK_SIZE) {
            return NULL;
        }
        memory->block_addresses[index] = address;
    }
    return memory->blocks[index];
}

static bool copy_by_kernel(unsigned char *out, xp_memory_t *memory, uintptr_t address,
                           size_t length)
{
    if (!is_plausible(address, length)) {
        return false;
    }
    while (length > 0) {
        size_t skip = address % XP_MEMORY_BLOCK_SIZE;
        size_t part = XP_MEMORY_BLOCK_SIZE - skip < length ? XP_MEMORY_BLOCK_SIZE - skip : length;
        const unsigned char *block = fetch_block(memory, address - skip);

        if (!block) {
            return false;
        }
        memcpy(out, block + skip, part);
        out += part;
        address += part;
        length -= part;
    }
    return true;
}

bool xp_memory_read(void *out, xp_memory_t *memory, uintptr_t address, size_t length)
{
    bool is_lasting = address >= memory->lasting_low && address < memory->lasting_high &&
                      length <= memory->lasting_high - address;

    if (!is_lasting && memory->foreign) {
        return copy_by_kernel(out, memory, address, length);
    }
    if (!is_lasting && !xp_memory_check(memory, address, length)) {
        return false;
    }
    copy_unchecked(out, address, length);
    return true;
}
