/* SPDX-License-Identifier: Apache-2.0 */
/* What a script and Redis send each other. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/protocol/resp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    xp_resp_reader_t at_once = {0};
    xp_resp_reader_t bytewise = {0};
    xp_resp_command_t command;

    if (xp_resp_command_read(&command, bytes, size)) {
        XP_FUZZ_CHECK(command.key >= bytes && command.key + command.key_length <= bytes + size);
        XP_FUZZ_CHECK(strnlen(command.name, sizeof command.name) < sizeof command.name);
        XP_FUZZ_CHECK(strcmp(command.name, "AUTH") != 0 || command.key_length == 0);
    }
    xp_resp_read(&at_once, bytes, size);
    for (size_t i = 0; i < size; i++) {
        xp_resp_read(&bytewise, bytes + i, 1);
    }
    XP_FUZZ_CHECK(memcmp(&at_once.counts, &bytewise.counts, sizeof at_once.counts) == 0);
    XP_FUZZ_CHECK(at_once.is_broken == bytewise.is_broken && at_once.elements == bytewise.elements);
    XP_FUZZ_CHECK(strspn(at_once.counts.error, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ==
                  strlen(at_once.counts.error));
    return 0;
}
