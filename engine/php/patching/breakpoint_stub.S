/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The handler of a patched opline. PHP's hybrid VM jumps here with the frame in r14, the opline in
 * r15 and the stack aligned, and keeps nothing in a register that a call may change. The stub calls
 * the C callback, and jumps to the real handler that it returns.
 */
#if defined(__x86_64__)
    .text
    .globl xp_breakpoint_stub
    .hidden xp_breakpoint_stub
    .type xp_breakpoint_stub, @function
xp_breakpoint_stub:
    .cfi_startproc
    .cfi_undefined rip
    endbr64
    /* A jump left no return address, so give unwinders one inside the VM. Twice, for alignment. */
    pushq xp_breakpoint_anchor(%rip)
    pushq (%rsp)
    .cfi_def_cfa rsp, 16
    .cfi_offset rip, -16
    movq %r14, %rdi
    movq %r15, %rsi
    call *xp_breakpoint_callback(%rip)
    addq $16, %rsp
    .cfi_undefined rip
    jmp *%rax
    .cfi_endproc
    .size xp_breakpoint_stub, . - xp_breakpoint_stub
#endif

    .section .note.GNU-stack, "", %progbits
