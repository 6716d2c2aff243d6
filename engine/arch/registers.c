/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/arch/registers.h"

#include <ucontext.h>

void xp_registers_of_call(xp_registers_t *registers, const xp_call_site_t *site)
{
    *registers = (xp_registers_t){0};
    xp_registers_set(registers, XP_REGISTER_IP, site->ip);
    xp_registers_set(registers, XP_REGISTER_SP, site->sp);
    xp_registers_set(registers, XP_REGISTER_BP, site->bp);
}

void xp_registers_of_signal(xp_registers_t *registers, const void *context)
{
    *registers = (xp_registers_t){.interrupted = true};
#if XP_SAMPLER_SUPPORTED
    static const int in_dwarf_order[XP_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;

    for (unsigned number = 0; number < XP_REGISTER_COUNT; number++) {
        xp_registers_set(registers, number, (uintptr_t)saved[in_dwarf_order[number]]);
    }
#else
    (void)context;
#endif
}
