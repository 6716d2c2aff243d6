/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/arch/arch.h"

#ifdef __aarch64__

#include <signal.h>
#include <string.h>
#include <ucontext.h>

/* The kernel saves x0 to x30, sp and pc in a row, which is DWARF's order. */
#define SAVED_REGISTERS offsetof(ucontext_t, uc_mcontext.regs)

_Static_assert(offsetof(ucontext_t, uc_mcontext.pc) ==
                   SAVED_REGISTERS + XP_REGISTER_IP * sizeof(uintptr_t),
               "the saved registers are in DWARF's order");

static uint32_t instruction(const unsigned char *code, size_t index)
{
    uint32_t word;

    memcpy(&word, code + index * sizeof word, sizeof word);
    return word;
}

void xp_registers_of_signal(xp_registers_t *registers, const void *context)
{
    *registers =
        (xp_registers_t){.known = (UINT64_C(1) << XP_REGISTER_COUNT) - 1, .interrupted = true};
    memcpy(registers->values, (const char *)context + SAVED_REGISTERS, sizeof registers->values);
}

bool xp_arch_ends_with_call(uintptr_t *target, const unsigned char code[XP_ARCH_CALL_SIZE],
                            uintptr_t end)
{
    uint32_t call = instruction(code, 0);
    bool is_bl = (call & 0xfc000000) == 0x94000000;
    bool is_blr = (call & 0xfffffc1f) == 0xd63f0000;
    intptr_t distance = (int32_t)(call << 6) / 16; /* 26 signed bits that count instructions */

    *target = is_bl ? end - sizeof call + (uintptr_t)distance : 0;
    return (is_bl || is_blr) && end % sizeof call == 0;
}

/* The stub begins with `adrp x16`, which may follow `bti c`. */
bool xp_arch_is_linkage_stub(const unsigned char code[XP_ARCH_STUB_SIZE])
{
    const uint32_t bti_c = 0xd503245f;

    return (instruction(code, instruction(code, 0) == bti_c) & 0x9f00001f) == 0x90000010;
}

/* The code is `mov x8, #SYS_rt_sigreturn; svc 0`, and the stack holds a siginfo and a context. */
size_t xp_arch_signal_registers_offset(const unsigned char code[XP_ARCH_STUB_SIZE])
{
    return instruction(code, 0) == 0xd2801168 && instruction(code, 1) == 0xd4000001
               ? sizeof(siginfo_t) + SAVED_REGISTERS
               : 0;
}

uintptr_t xp_arch_plain_address(uintptr_t address)
{
    register uintptr_t link __asm__("x30") = address;

    /* xpaclri, which a CPU without pointer authentication takes for a nop. */
    __asm__("hint 7" : "+r"(link));
    return link;
}

/* The generic timer is steady, but on many CPUs it ticks only once in 40 ns. */
bool xp_arch_has_steady_cycles(void)
{
    return false;
}

#endif
