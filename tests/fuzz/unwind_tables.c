/* SPDX-License-Identifier: Apache-2.0 */
/* The input is an .eh_frame_hdr and the .eh_frame that follows it. */
#include "tests/fuzz/fuzz.h"

#include "engine/sampler/eh_frame.h"

#define STACK_WORDS 64
#define MAX_FUNCTIONS 16
#define HEADER_BYTES 12

static void step_in(const xp_eh_frame_t *table, uintptr_t address, xp_memory_t *memory)
{
    static uintptr_t stack[STACK_WORDS];
    xp_registers_t registers = {0};
    xp_eh_function_t function;
    xp_eh_row_t row;

    if (!xp_eh_frame_find(&function, table, address, memory)) {
        return;
    }
    XP_FUZZ_CHECK(function.start <= address);
    XP_FUZZ_CHECK(function.program.at >= table->low && function.program.end <= table->high);
    for (unsigned i = 0; i < STACK_WORDS; i++) {
        stack[i] = (uintptr_t)&stack[(i + 9) % STACK_WORDS];
        xp_registers_set(&registers, i % XP_REGISTER_COUNT, (uintptr_t)&stack[i / 2]);
    }
    xp_eh_frame_row(&row, &function, address);
    uintptr_t before = registers.values[XP_REGISTER_SP];
    xp_step_t outcome = xp_eh_frame_step(&registers, &row, memory);
    uintptr_t after = registers.values[XP_REGISTER_SP];

    XP_FUZZ_CHECK(outcome == XP_STEP_CALLER ? after >= before || function.signal_frame
                                            : after == before);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uintptr_t depths[] = {0, 1, 5, 12, 40, 300, 70000};
    static xp_memory_t memory;
    const xp_eh_frame_t table = {(uintptr_t)data, (uintptr_t)data + size, (uintptr_t)data};

    xp_memory_reset(&memory, false);
    step_in(&table, table.header, &memory);
    /* At several places in each function that the index lists. */
    for (size_t i = 0; i < MAX_FUNCTIONS && HEADER_BYTES + i * 8 + 4 <= size; i++) {
        int32_t start;

        memcpy(&start, data + HEADER_BYTES + i * 8, sizeof(start));
        for (size_t j = 0; j < sizeof(depths) / sizeof(depths[0]); j++) {
            step_in(&table, table.header + (uintptr_t)(intptr_t)start + depths[j], &memory);
        }
    }
    return 0;
}
