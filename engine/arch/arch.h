/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ARCH_ARCH_H
#define XP_ARCH_ARCH_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * What differs between CPUs. A CPU has a block of constants here, and one source file named after
 * it. On a CPU without its own, other.c stands in: sampling is refused, and call graphs read the
 * system's clock. The stub that patched opcodes jump to is in php/patching.
 *
 * All functions may be called in a signal handler.
 */

#ifdef __x86_64__

#define XP_ARCH_KNOWN 1

/** DWARF's numbers for the registers. */
enum {
    XP_REGISTER_BP = 6,
    XP_REGISTER_SP = 7,
    XP_REGISTER_RETURN = 16, /**< The usual column of the return address. */
    XP_REGISTER_IP = 16,
    XP_REGISTER_COUNT
};

/** The relocations of the slots through which one library calls another. */
#define XP_RELOCATION_LAZY R_X86_64_JUMP_SLOT
#define XP_RELOCATION_EAGER R_X86_64_GLOB_DAT

/** The size of the longest call instruction. */
#define XP_ARCH_CALL_SIZE 7

#define XP_ARCH_CYCLES() __builtin_ia32_rdtsc()

/** Does a call leave its return address in a register, and not on the stack? */
#define XP_ARCH_HAS_LINK_REGISTER 0

#elif defined(__aarch64__)

#define XP_ARCH_KNOWN 1

enum {
    XP_REGISTER_BP = 29,
    XP_REGISTER_RETURN = 30,
    XP_REGISTER_SP = 31,
    XP_REGISTER_IP = 32,
    XP_REGISTER_COUNT
};

#define XP_RELOCATION_LAZY R_AARCH64_JUMP_SLOT
#define XP_RELOCATION_EAGER R_AARCH64_GLOB_DAT
#define XP_ARCH_CALL_SIZE 4
#define XP_ARCH_CYCLES() UINT64_C(0)
#define XP_ARCH_HAS_LINK_REGISTER 1

#else

#define XP_ARCH_KNOWN 0

enum {
    XP_REGISTER_BP,
    XP_REGISTER_RETURN,
    XP_REGISTER_SP,
    XP_REGISTER_IP,
    XP_REGISTER_COUNT
};

#define XP_RELOCATION_LAZY UINT32_MAX
#define XP_RELOCATION_EAGER (UINT32_MAX - 1)
#define XP_ARCH_CALL_SIZE 1
#define XP_ARCH_CYCLES() UINT64_C(0)
#define XP_ARCH_HAS_LINK_REGISTER 0

#endif

/** The registers of one stack frame, by DWARF's numbers. */
typedef struct {
    uintptr_t values[XP_REGISTER_COUNT];
    uint64_t known; /**< A bit for each value. */
    /** IP is the instruction that was interrupted, not the one after a call. */
    bool interrupted;
} xp_registers_t;

static inline void xp_registers_set(xp_registers_t *registers, unsigned number, uintptr_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline void xp_registers_forget(xp_registers_t *registers, unsigned number)
{
    registers->known &= ~(UINT64_C(1) << number);
}

static inline bool xp_registers_get(uintptr_t *value, const xp_registers_t *registers,
                                    uint64_t number)
{
    if (number >= XP_REGISTER_COUNT || !(registers->known & (UINT64_C(1) << number))) {
        return false;
    }
    *value = registers->values[number];
    return true;
}

/** Where a function of ours was called: a stack taken from here shows none of our frames. */
typedef struct {
    uintptr_t ip, sp, bp;
} xp_call_site_t;

/** The call site of the function that uses this macro, which thereby gets a frame pointer. */
#define XP_CALL_SITE()                                                                             \
    ((xp_call_site_t){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),    \
                      *(const uintptr_t *)__builtin_frame_address(0)})

static inline void xp_registers_of_call(xp_registers_t *registers, const xp_call_site_t *site)
{
    *registers = (xp_registers_t){0};
    xp_registers_set(registers, XP_REGISTER_IP, site->ip);
    xp_registers_set(registers, XP_REGISTER_SP, site->sp);
    xp_registers_set(registers, XP_REGISTER_BP, site->bp);
}

/** @param context the third argument of a signal handler */
void xp_registers_of_signal(xp_registers_t *registers, const void *context);

/**
 * Does this code end with a call instruction?
 * @param target receives the address that is called, or 0 if the call is indirect
 * @param end the address that follows the code
 */
bool xp_arch_ends_with_call(uintptr_t *target, const unsigned char code[XP_ARCH_CALL_SIZE],
                            uintptr_t end);

#define XP_ARCH_STUB_SIZE 8

/** Is this the start of a stub in a procedure linkage table, which only jumps on? */
bool xp_arch_is_linkage_stub(const unsigned char code[XP_ARCH_STUB_SIZE]);

/**
 * Is this the code that returns from a signal handler, where that has no unwind table?
 * @return how far above the stack pointer the interrupted registers lie, in DWARF's order; or 0
 */
size_t xp_arch_signal_registers_offset(const unsigned char code[XP_ARCH_STUB_SIZE]);

/** A saved return address, without any signature in its upper bits. */
uintptr_t xp_arch_plain_address(uintptr_t address);

/** Does XP_ARCH_CYCLES() count at one pace, whatever the CPU's power state? */
bool xp_arch_has_steady_cycles(void);

#endif
