/* SPDX-License-Identifier: Apache-2.0 */
/* A preload that makes SQLite's writes hang, as on a dead disk, while $STALL_FILE exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of libc are reserved.
ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t offset)
{
    const char *flag = getenv("STALL_FILE");

    while (flag && access(flag, F_OK) == 0) {
        usleep(20000);
    }
    return syscall(SYS_pwrite64, file, bytes, length, offset);
}
