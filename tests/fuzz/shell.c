/* SPDX-License-Identifier: Apache-2.0 */
/* The command lines that a script runs. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/protocol/shell.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[XP_PROGRAM_NAME_SIZE];

    xp_shell_program(name, (const char *)data, size);
    XP_FUZZ_CHECK(!strpbrk(name, " /=:@'\""));
    xp_program_name(name, (const char *)data, size);
    XP_FUZZ_CHECK(!strpbrk(name, " /=:@'\""));
    return 0;
}
