/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ARCH_REGISTERS_H
#define XP_ARCH_REGISTERS_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>

/* Sampling needs x86-64, and glibc 2.35's lock-free _dl_find_object. Elsewhere it is refused. */
#if defined(__x86_64__) && defined(DLFO_STRUCT_HAS_EH_DBASE)
#define XP_SAMPLER_SUPPORTED 1
#else
#define XP_SAMPLER_SUPPORTED 0
#endif

/** DWARF's numbers. */
enum {
    XP_REGISTER_BP = 6,
    XP_REGISTER_SP = 7,
    XP_REGISTER_IP = 16,
    XP_REGISTER_COUNT
};

typedef struct {
    uintptr_t values[XP_REGISTER_COUNT];
    uint32_t known; /**< A bit for each value. */
    /** IP is the instruction that was interrupted, not the one after a call. */
    bool interrupted;
} xp_registers_t;

static inline void xp_registers_set(xp_registers_t *registers, unsigned number, uintptr_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

static inline bool xp_registers_get(uintptr_t *value, const xp_registers_t *registers,
                                    uint64_t number)
{
    if (number >= XP_REGISTER_COUNT || !(registers->known & (1U << number))) {
        return false;
    }
    *value = registers->values[number];
    return true;
}

/** Where a function of ours was called: a stack taken from here shows none of our frames. */
typedef struct {
    uintptr_t ip, sp, bp;
} xp_call_site_t;

/** Of the function that this is written in. It gives that function a frame pointer. */
#define XP_CALL_SITE()                                                                             \
    ((xp_call_site_t){(uintptr_t)__builtin_return_address(0),                                      \
                      (uintptr_t)__builtin_frame_address(0) + 2 * sizeof(uintptr_t),               \
                      *(const uintptr_t *)__builtin_frame_address(0)})

void xp_registers_of_call(xp_registers_t *registers, const xp_call_site_t *site);

/** From a signal handler's third argument. */
void xp_registers_of_signal(xp_registers_t *registers, const void *context);

#endif
