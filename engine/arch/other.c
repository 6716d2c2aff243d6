/* SPDX-License-Identifier: Apache-2.0 */
/* For a CPU that has no file of its own. It knows nothing, and callers do without. */
#include "engine/arch/arch.h"

#if !XP_ARCH_KNOWN

void xp_registers_of_signal(xp_registers_t *registers, const void *context)
{
    (void)context;
    *registers = (xp_registers_t){.interrupted = true};
}

bool xp_arch_ends_with_call(uintptr_t *target, const unsigned char code[XP_ARCH_CALL_SIZE],
                            uintptr_t end)
{
    (void)code;
    (void)end;
    *target = 0;
    return false;
}

bool xp_arch_is_linkage_stub(const unsigned char code[XP_ARCH_STUB_SIZE])
{
    (void)code;
    return false;
}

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
    return false;
}

#endif
