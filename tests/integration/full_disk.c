/* SPDX-License-Identifier: Apache-2.0 */
/* Preloaded: SQLite's writes fail for lack of space while the file FULL_DISK_FLAG exists. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under another name, as the C library's headers declare pwrite64 only on request. */
ssize_t write_if_room(int file, const void *bytes, size_t length, int64_t at) __asm__("pwrite64");

ssize_t write_if_room(int file, const void *bytes, size_t length, int64_t at)
{
    const char *flag = getenv("FULL_DISK_FLAG");

    if (flag && access(flag, F_OK) == 0) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, file, bytes, length, at);
}
