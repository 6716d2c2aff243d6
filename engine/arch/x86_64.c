/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/arch/arch.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <string.h>
#include <ucontext.h>

void xp_registers_of_signal(xp_registers_t *registers, const void *context)
{
    static const int in_dwarf_order[XP_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;

    *registers = (xp_registers_t){.interrupted = true};
    for (unsigned number = 0; number < XP_REGISTER_COUNT; number++) {
        xp_registers_set(registers, number, (uintptr_t)saved[in_dwarf_order[number]]);
    }
}

/* The length of FF /2, the indirect call, with these addressing bytes; 0 for another opcode. */
static size_t indirect_call_length(const unsigned char *code, bool has_third_byte)
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7;
    size_t length = 2;

    if (code[0] != 0xff || ((code[1] >> 3) & 7) != 2) {
        return 0;
    }
    if (mode == 3) {
        return length;
    }
    if (base == 4) {
        base = has_third_byte ? code[2] & 7 : 0;
        length++;
    }
    return length + (mode == 1 ? 1 : 0) + (mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

bool xp_arch_ends_with_call(uintptr_t *target, const unsigned char code[XP_ARCH_CALL_SIZE],
                            uintptr_t end)
{
    const unsigned char *code_end = code + XP_ARCH_CALL_SIZE;
    int32_t distance;

    *target = 0;
    for (size_t length = 2; length <= XP_ARCH_CALL_SIZE; length++) {
        if (indirect_call_length(code_end - length, length > 2) == length) {
            return true;
        }
    }
    /* The direct call is E8 and a distance. */
    memcpy(&distance, code_end - sizeof distance, sizeof distance);
    *target = end + (uintptr_t)(intptr_t)distance;
    return code_end[-5] == 0xe8;
}

/* The stub is FF 25, an indirect jump. It may follow endbr64 and a bnd prefix. */
bool xp_arch_is_linkage_stub(const unsigned char code[XP_ARCH_STUB_SIZE])
{
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    size_t at = 0;

    if (memcmp(code, endbr64, sizeof endbr64) == 0) {
        at = sizeof endbr64 + (code[sizeof endbr64] == 0xf2 ? 1 : 0);
    }
    return code[at] == 0xff && code[at + 1] == 0x25;
}

/* glibc has a table for that code. */
size_t xp_arch_signal_registers_offset(const unsigned char code[XP_ARCH_STUB_SIZE])
{
    (void)code;
    return 0;
}

uintptr_t xp_arch_plain_address(uintptr_t address)
{
    return address;
}

bool xp_arch_has_steady_cycles(void)
{
    const unsigned power_management = 0x80000007;
    const unsigned invariant_tsc = 0x100;
    static int known = -1; /* cpuid is slow in a virtual machine, so it is asked once */
    unsigned unused;
    unsigned features;

    if (known < 0) {
        known = __get_cpuid(power_management, &unused, &unused, &unused, &features) &&
                (features & invariant_tsc);
    }
    return known;
}

#endif
