/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The handler of a patched opline. PHP's hybrid VM jumps here with the frame and the opline in
 * fixed registers and the stack aligned. It keeps nothing in a register that a call may change,
 * which PHP's own JIT relies on too. The stub calls the C callback, and jumps to the real handler
 * that it returns.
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
#elif defined(__aarch64__)
    .text
    .p2align 2
    .globl xp_breakpoint_stub
    .hidden xp_breakpoint_stub
    .type xp_breakpoint_stub, %function
xp_breakpoint_stub:
    .cfi_startproc
    .cfi_undefined x30
    hint 36 /* bti j */
    /* A jump left no return address, so give unwinders one inside the VM. */
    adrp x16, xp_breakpoint_anchor
    ldr x16, [x16, :lo12:xp_breakpoint_anchor]
    stp x29, x16, [sp, -16]!
    .cfi_def_cfa sp, 16
    .cfi_offset x30, -8
    mov x0, x27
    mov x1, x28
    adrp x16, xp_breakpoint_callback
    ldr x16, [x16, :lo12:xp_breakpoint_callback]
    blr x16
    add sp, sp, 16
    .cfi_undefined x30
    br x0
    .cfi_endproc
    .size xp_breakpoint_stub, . - xp_breakpoint_stub
#endif

    .section .note.GNU-stack, "", %progbits
